//! Expressions for their value.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprCast, ExprPath, ExprStruct, Lit, Member, Path, Result, Token, UnOp};

use super::control::Destination;
use super::place::Access;
use super::refusal::refusal;
use super::{Both, Lowering, bare};
use crate::names::{field, is_capitalised, private};
use crate::{quote_at, refuse};

/// Whether this is a number or a `bool`, with any sign.
pub(super) fn is_literal(expression: &Expr) -> bool {
    match bare(expression) {
        Expr::Lit(literal) => {
            matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_))
        }
        Expr::Unary(unary) => {
            matches!(unary.op, UnOp::Neg(_))
                && matches!(bare(&unary.expr), Expr::Lit(_))
                && is_literal(&unary.expr)
        }
        _ => false,
    }
}

pub(super) fn ends_capitalised(path: &Path) -> bool {
    path.segments.last().is_some_and(|last| is_capitalised(&last.ident))
}

impl Lowering<'_> {
    /// Evaluates an expression into something that later statements cannot change.
    pub(super) fn value(&mut self, expression: &Expr) -> Result<Both> {
        let expression = bare(expression);
        match expression {
            _ if is_literal(expression) => Ok(self.constant(expression, quote!(#expression))),
            Expr::Const(block) => Ok(self.constant(block, quote!(#block))),
            Expr::Path(named) => self.named(expression, named),
            Expr::Field(_) | Expr::Index(_) => self.read(expression),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.read(expression),
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) if !super::operator::assigns(binary.op) => self.binary(binary),
            Expr::Reference(reference) => self.borrow(reference),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Tuple(tuple) => {
                let (items, devices) = self.values(&tuple.elems)?;
                Ok(self.aggregate(
                    tuple,
                    quote_at!(tuple => (#(#items,)*)),
                    format!("{{{devices}}}"),
                ))
            }
            Expr::Array(array) => {
                let (items, devices) = self.values(&array.elems)?;
                Ok(self.aggregate(
                    array,
                    quote_at!(array => [#(#items),*]),
                    format!("{{{{{devices}}}}}"),
                ))
            }
            Expr::Repeat(repeat) => {
                let Both { rust, device } = self.value(&repeat.expr)?;
                let len = &repeat.len;
                let (rust, of_type) = self.typed(repeat, quote_at!(repeat => [#rust; #len]));
                Ok(Both { rust, device: self.temporary(format!("repeated<{of_type}>({device})")) })
            }
            _ if super::control::is_statement(expression) => {
                let slot = self.slot(expression);
                let Both { rust, device } = self.statement_value(expression, &slot)?;
                Ok(Both { rust: self.tied(&slot, rust), device })
            }
            _ => Err(refusal(expression)),
        }
    }

    /// Evaluates what is a statement in C++, into a variable of the slot's type.
    pub(super) fn statement_value(&mut self, expression: &Expr, slot: &syn::Ident) -> Result<Both> {
        let of_type = self.slot_type(slot);
        let device = self.fresh("t");
        self.emit(format!("{of_type} {device}{{}};"));
        let rust = self.deliver(expression, &Destination::Variable(device.clone()))?;
        Ok(Both { rust: quote_at!(expression => (#rust)), device })
    }

    /// Evaluates several in order. Their C++ is a list with commas.
    pub(super) fn values(
        &mut self,
        expressions: &Punctuated<Expr, Token![,]>,
    ) -> Result<(Vec<TokenStream>, String)> {
        let all =
            expressions.iter().map(|one| self.value(one).map(|both| (both.rust, both.device)));
        let (rust, device): (Vec<_>, Vec<_>) = all.collect::<Result<_>>()?;
        Ok((rust, device.join(", ")))
    }

    /// Rust evaluates `rust`, and the device's source gets the result.
    pub(super) fn constant(&mut self, at: &impl syn::spanned::Spanned, rust: TokenStream) -> Both {
        let slot = self.slot(at);
        let source = private("source");
        let device = self.hole(quote_at!(slot => __k::constant(#slot, #rust, #source)));
        Both { rust: self.tied(&slot, quote_at!(slot => (#rust))), device }
    }

    fn named(&mut self, expression: &Expr, named: &ExprPath) -> Result<Both> {
        match self.variable(expression).map(|variable| variable.is_function) {
            Some(false) => self.read(expression),
            None if ends_capitalised(&named.path) => {
                Ok(self.constant(named, quote_at!(named => const { #named })))
            }
            _ => refuse!(
                named,
                "this is not a variable of the kernel, and a function can only be called or passed on; \
                 make it a parameter, or a `const` with a name in capitals"
            ),
        }
    }

    fn read(&mut self, expression: &Expr) -> Result<Both> {
        let Both { rust, device } = self.place(expression, Access::READ)?;
        Ok(Both { rust, device: self.temporary(device) })
    }

    fn cast(&mut self, cast: &ExprCast) -> Result<Both> {
        // A cast types the literal in it, as in `3_000_000_000 as u64`.
        if is_literal(&cast.expr) {
            let (literal, target) = (&cast.expr, &cast.ty);
            return Ok(self.constant(cast, quote_at!(cast => #literal as #target)));
        }
        let Both { rust, device } = self.value(&cast.expr)?;
        let target = &cast.ty;
        let (rust, of_type) =
            self.typed(target, quote_at!(cast => (__k::operand(#rust) as #target)));
        Ok(Both { rust, device: self.temporary(format!("cast<{of_type}>({device})")) })
    }

    fn aggregate(
        &mut self,
        at: &impl syn::spanned::Spanned,
        rust: TokenStream,
        braces: String,
    ) -> Both {
        let (rust, of_type) = self.typed(at, rust);
        Both { rust, device: self.temporary(of_type + &braces) }
    }

    fn struct_literal(&mut self, literal: &ExprStruct) -> Result<Both> {
        if literal.qself.is_some() {
            refuse!(literal, "write the struct's own name");
        }
        let fields = literal.fields.iter().map(|given| (given.member.clone(), &given.expr));
        self.structure(&literal.path, fields, literal.rest.as_deref())
    }

    pub(super) fn structure<'e>(
        &mut self,
        path: &Path,
        fields: impl Iterator<Item = (Member, &'e Expr)>,
        rest: Option<&Expr>,
    ) -> Result<Both> {
        let fields = fields.map(|(member, given)| Ok((member, self.value(given)?)));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let rest = rest.map(|rest| self.value(rest)).transpose()?;
        let (members, values) =
            (fields.iter().map(|given| &given.0), fields.iter().map(|given| &given.1.rust));
        let base = rest.iter().map(|rest| &rest.rust);
        let rust = quote_at!(path => (#path { #(#members: #values,)* #(..#base)* }));
        let start = format!("{{{}}}", rest.as_ref().map_or("", |rest| &rest.device));
        let whole = self.aggregate(path, rust, start);
        for (member, given) in fields {
            self.emit(format!("{}.{} = {};", whole.device, field(&member), given.device));
        }
        Ok(whole)
    }
}
