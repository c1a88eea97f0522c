//! Expressions for where they are: variables, fields, elements and what references point to.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprAssign, ExprIndex, ExprRange, ExprReference, RangeLimits, Result, UnOp};

use super::{Both, Lowering, bare};
use crate::names::{field, span_at};
use crate::{quote_at, refuse};

#[derive(Clone, Copy)]
pub(super) struct Access {
    writes: bool,
    /// Whether a reference to the place is kept.
    lends: bool,
    /// Whether its indices have been evaluated already.
    has_indices: bool,
}

impl Access {
    pub(super) const READ: Self = Self { writes: false, lends: false, has_indices: false };
    pub(super) const WRITE: Self = Self { writes: true, lends: false, has_indices: false };
}

impl Lowering<'_> {
    pub(super) fn place(&mut self, expression: &Expr, access: Access) -> Result<Both> {
        let expression = bare(expression);
        if let Some(variable) = self.variable(expression).filter(|variable| !variable.is_function) {
            return Ok(Both { rust: quote!(#expression), device: variable.device.clone() });
        }
        match expression {
            Expr::Field(part) => {
                let Both { rust, device } = self.place(&part.base, access)?;
                let member = &part.member;
                let device = format!("target({device}).{}", field(member));
                Ok(Both { rust: quote_at!(part => #rust.#member), device })
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let Both { rust, device } = self.place(&unary.expr, access)?;
                Ok(Both {
                    rust: quote_at!(unary => (*#rust)),
                    device: format!("dereference({device})"),
                })
            }
            Expr::Index(element) if access.writes && !access.has_indices => {
                self.written_element(element, access)
            }
            Expr::Index(element) => self.element(element, access),
            _ => {
                let Both { rust, device } = self.value(expression)?;
                if !access.lends {
                    return Ok(Both { rust, device: self.temporary(device) });
                }
                let (rust, of_type) = self.typed(expression, rust);
                let kept = self.fresh("kept");
                self.frame.storage += &format!("  {of_type} {kept}{{}};\n");
                self.emit(format!("{kept} = {device};"));
                Ok(Both { rust, device: kept })
            }
        }
    }

    /// Evaluates the indices before it borrows the variable, so that they can read it, as in
    /// `a[0][a.len() - 1] = 1`.
    fn written_element(&mut self, element: &ExprIndex, access: Access) -> Result<Both> {
        let mut indices = vec![&*element.index];
        let mut root = bare(&element.expr);
        loop {
            root = bare(match root {
                Expr::Index(outer) => {
                    indices.push(&outer.index);
                    &outer.expr
                }
                Expr::Field(part) => &part.base,
                Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => &unary.expr,
                _ => break,
            });
        }
        if self.variable(root).is_none() {
            return self.element(element, access);
        }
        let (mut values, mut ready) = (Vec::new(), Vec::new());
        for index in indices.into_iter().rev() {
            let Both { rust, device } = self.index(index)?;
            let name = syn::Ident::new(&self.fresh("__index"), span_at(index));
            values.push(rust);
            ready.push(Both { rust: quote!(#name), device });
        }
        let names: Vec<_> = ready.iter().map(|index| index.rust.clone()).collect();
        self.indices.extend(ready.into_iter().rev());
        let Both { rust, device } =
            self.element(element, Access { has_indices: true, ..access })?;
        Ok(Both {
            rust: quote_at!(element => (*match (#(#values,)*) { (#(#names,)*) => &mut #rust })),
            device,
        })
    }

    fn element(&mut self, element: &ExprIndex, access: Access) -> Result<Both> {
        self.count_operation();
        let Both { rust: base, device } = self.place(&element.expr, access)?;
        let container = self.hold(&device);
        let Both { rust: index, device } =
            match access.has_indices.then(|| self.indices.pop()).flatten() {
                Some(ready) => ready,
                None => self.index(&element.index)?,
            };
        let (method, device) = match bare(&element.index) {
            Expr::Range(_) => {
                ("part", self.temporary(format!("{container}.part(context, {device})")))
            }
            _ => (
                "at",
                format!("(*{})", self.temporary(format!("{container}.at(context, {device})"))),
            ),
        };
        let suffix = if access.writes { "_mut" } else { "" };
        let method = syn::Ident::new(&format!("__{method}{suffix}"), span_at(element));
        let reference = self.checked(element, quote_at!(element => #base.#method(#index)));
        Ok(Both { rust: quote_at!(element => (*#reference)), device })
    }

    /// What stands between brackets.
    fn index(&mut self, index: &Expr) -> Result<Both> {
        let Expr::Range(range) = bare(index) else { return self.value(index) };
        self.bounds(range).map(|(rust, device)| Both { rust: quote!((#rust)), device })
    }

    /// The start of a part of a slice, and its end if it has one.
    fn bounds(&mut self, range: &ExprRange) -> Result<(TokenStream, String)> {
        if let RangeLimits::Closed(dots) = range.limits {
            refuse!(dots, "a part of a slice leaves out its end; write `a..b + 1`");
        }
        let start = range.start.as_ref().map(|start| self.value(start)).transpose()?;
        let Both { rust: start, device } =
            start.unwrap_or_else(|| Both { rust: quote!(0), device: "0".into() });
        Ok(match range.end.as_ref().map(|end| self.value(end)).transpose()? {
            Some(Both { rust: end, device: last }) => {
                (quote!(#start, ::core::option::Option::Some(#end)), format!("{device}, {last}"))
            }
            None => (quote!(#start, ::core::option::Option::None), device),
        })
    }

    pub(super) fn borrow(&mut self, reference: &ExprReference) -> Result<Both> {
        let mutability = reference.mutability;
        let access = Access { writes: mutability.is_some(), lends: true, has_indices: false };
        let Both { rust, device } = self.place(&reference.expr, access)?;
        // Only a variable or a call can be a reference already, which Rust would see through and
        // C++ not.
        if matches!(bare(&reference.expr), Expr::Reference(_)) {
            refuse!(reference, "this is already a reference; leave out the first `&`");
        }
        let mut rust = quote_at!(reference => (&#mutability #rust));
        if self.variable(&reference.expr).is_some() {
            let variable = &reference.expr;
            let check = self.in_probe(quote_at!(variable => __k::referent(&#variable);));
            rust = quote_at!(reference => ({ #check #rust }));
        }
        Ok(Both { rust, device: self.temporary(format!("borrow({device})")) })
    }

    pub(super) fn assign(&mut self, assignment: &ExprAssign) -> Result<TokenStream> {
        let Both { rust: mut value, device } = self.value(&assignment.right)?;
        if matches!(bare(&assignment.left), Expr::Tuple(_)) {
            value = quote_at!(assignment.right => __k::value(#value));
        }
        let places = self.store(&assignment.left, &device)?;
        Ok(quote_at!(assignment => #places = #value))
    }

    /// Stores into a place, or into a tuple of them, and returns that in Rust.
    fn store(&mut self, places: &Expr, value: &str) -> Result<TokenStream> {
        match bare(places) {
            Expr::Infer(nowhere) => Ok(quote!(#nowhere)),
            Expr::Tuple(tuple) => {
                let part = |(k, place)| self.store(place, &format!("{value}.m_{k}"));
                let parts = tuple.elems.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?;
                Ok(quote_at!(tuple => (#(#parts,)*)))
            }
            Expr::Array(_) | Expr::Struct(_) | Expr::Call(_) | Expr::Range(_) => {
                refuse!(places, "assign to one place, or to a tuple of places")
            }
            place => {
                let Both { rust, device } = self.place(place, Access::WRITE)?;
                self.emit(format!("{device} = {value};"));
                Ok(rust)
            }
        }
    }
}
