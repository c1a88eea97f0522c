//! Calls: of marked functions, of built-in ones, and of methods.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{
    Expr, ExprCall, ExprClosure, ExprMethodCall, ExprPath, Member, PathSegment, RangeLimits, Result,
};

use super::builtins::{self, Method};
use super::control::Destination;
use super::pattern::is_compound;
use super::place::Access;
use super::value::ends_capitalised;
use super::{Both, Frame, Lowering, bare};
use crate::names::{is_capitalised, private, span_at};
use crate::{quote_at, refuse};

/// Evaluated arguments. Their C++ has a comma before each.
type Arguments = (Vec<TokenStream>, String);

/// Whether a path ends in a function of a type or a trait, and not of a module.
fn is_associated(named: &ExprPath) -> bool {
    let owner = named.path.segments.iter().rev().nth(1).map(|owner| &owner.ident);
    named.qself.is_some()
        || owner.is_some_and(|owner| {
            is_capitalised(owner) || builtins::is_primitive_type(&owner.to_string())
        })
}

/// Checks that a function is a marked one.
fn marked(function: &impl quote::ToTokens) -> TokenStream {
    quote_at!(function => (&__k::Named(#function)).__marked())
}

/// A `PhantomData` of the type whose function `named` is.
fn owner(named: &ExprPath) -> TokenStream {
    let owner = named.path.segments.iter().rev().nth(1);
    match &named.qself {
        Some(qself) => {
            let of_type = &qself.ty;
            quote_at!(named => <#of_type>::__qualifier())
        }
        None if owner.is_some_and(|owner| builtins::is_trait(&owner.ident.to_string())) => {
            quote!(::core::marker::PhantomData)
        }
        None => {
            let mut path = named.path.clone();
            path.segments.pop();
            path.segments.push(Ident::new("__qualifier", span_at(named)).into());
            quote_at!(named => #path())
        }
    }
}

impl Lowering<'_> {
    pub(super) fn call(&mut self, call: &ExprCall) -> Result<Both> {
        let Expr::Path(named) = bare(&call.func) else {
            refuse!(&call.func, "call a `#[kernel::function]` by its name");
        };
        let is_parameter = self.variable(&call.func).is_some();
        if !is_parameter && ends_capitalised(&named.path) {
            let fields = call.args.iter().enumerate().map(|(k, given)| (Member::from(k), given));
            return self.structure(&named.path, fields, None);
        }
        if let Some(last) = named.path.segments.last().filter(|_| is_associated(named)) {
            return self.associated(call, named, last);
        }
        if !is_parameter
            && named.path.segments.len() == 1
            && named.path.segments[0].ident == *self.function
        {
            refuse!(named, "a GPU cannot recurse; write a loop, with a local array as its stack");
        }
        self.operations = None;
        let slot = self.slot(named);
        let source = private("source");
        let callee = self.tied(&slot, marked(named));
        let function = self.hole(quote_at!(named => __k::function_name(#slot, #source)));
        let (arguments, devices) = self.arguments(call.args.iter(), false)?;
        let device = self.temporary(format!("{function}{{}}(context{devices})"));
        let rust = quote_at!(named => __k::callee(#callee)(#(#arguments),*));
        let rust = self.checked_call(call, &slot, rust);
        Ok(Both { rust, device })
    }

    fn arguments<'e>(
        &mut self,
        given: impl Iterator<Item = &'e Expr>,
        for_team: bool,
    ) -> Result<Arguments> {
        let (mut all, mut devices) = (Vec::new(), String::new());
        for argument in given.map(bare) {
            let is_function = match (self.variable(argument), argument) {
                (Some(variable), _) => variable.is_function,
                (None, Expr::Path(named)) => !ends_capitalised(&named.path),
                _ => false,
            };
            let Both { rust, device } = match argument {
                // The callee was compiled for this function, and needs no value.
                _ if is_function => Both { rust: marked(argument), device: "Unit{}".into() },
                Expr::Closure(closure) if for_team => self.closure(closure)?,
                Expr::Range(syn::ExprRange {
                    start: Some(start),
                    limits: RangeLimits::HalfOpen(_),
                    end: Some(end),
                    ..
                }) if for_team => {
                    let (start, end) = (self.value(start)?, self.value(end)?);
                    let device = format!("UpTo<u64>{{{}, {}}}", start.device, end.device);
                    let start = start.rust;
                    let end = end.rust;
                    Both { rust: quote_at!(argument => #start..#end), device }
                }
                Expr::Range(range) if for_team => {
                    refuse!(range, "this range leaves out its end; write `a..b + 1`")
                }
                _ => self.value(argument)?,
            };
            all.push(rust);
            devices += &format!(", {device}");
        }
        Ok((all, devices))
    }

    /// `T::from_f64(x)`, or `f64::sqrt(x)`.
    fn associated(
        &mut self,
        call: &ExprCall,
        named: &ExprPath,
        last: &PathSegment,
    ) -> Result<Both> {
        let name = last.ident.to_string();
        let owner = owner(named);
        if builtins::is_constructor(&name) {
            let (arguments, devices) = self.arguments(call.args.iter(), false)?;
            let (function, arguments) = (&last.ident, quote!(#(#arguments),*));
            let arguments =
                if name == "new" { quote_at!(call => #named(#arguments)) } else { arguments };
            let (rust, of_type) = self
                .typed(named, quote_at!(named => __k::constructors::#function(#owner, #arguments)));
            let device =
                self.temporary(format!("constructors::call_{name}(Tag<{of_type}>{{}}{devices})"));
            return Ok(Both { rust, device });
        }
        let (Some(Method::Pure | Method::Faulting), Some(receiver)) =
            (builtins::method(&name), call.args.first())
        else {
            refuse!(
                named,
                "kernels do not have this function; write a free `#[kernel::function]`, or a `const`"
            );
        };
        let Both { rust, device } = self.value(receiver)?;
        let receiver = Both { rust: quote_at!(named => __k::built_in(#owner, #rust)), device };
        let generics = &last.arguments;
        self.pure(call, (&last.ident, quote!(#generics)), receiver, call.args.iter().skip(1))
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Result<Both> {
        let (name, generics) = (&call.method, &call.turbofish);
        let Some(method) = builtins::method(&name.to_string()) else {
            refuse!(
                name,
                "kernels have no method `{name}`; {}",
                builtins::advice(&name.to_string())
            );
        };
        if name == "swap" && call.args.len() == 2 {
            return self.swap(call);
        }
        let Both { rust: receiver, device } = self.place(&call.receiver, Access::READ)?;
        let Method::Borrowing { can_fault } = method else {
            let rust = quote_at!(call.receiver => #receiver.__load());
            let receiver = Both { rust, device: self.temporary(format!("target({device})")) };
            return self.pure(call, (name, quote!(#generics)), receiver, call.args.iter());
        };
        self.count_operation();
        let held = self.hold(&device);
        let (arguments, devices) = self.arguments(call.args.iter(), true)?;
        let device = self.temporary(format!("{held}.call_{name}(context{devices})"));
        let ours = Ident::new(&format!("__{name}"), span_at(name));
        let mut rust = quote_at!(call => #receiver.#ours #generics(#(#arguments),*));
        if can_fault && !call.args.is_empty() {
            rust = self.checked(call, rust);
        }
        let check = self.in_probe(quote_at!(name => __k::container(&#receiver);));
        Ok(Both { rust: quote_at!(call => ({ #check #rust })), device })
    }

    /// A slice's `swap`, which unlike an atomic's can fault.
    fn swap(&mut self, call: &ExprMethodCall) -> Result<Both> {
        let Both { rust: slice, device } = self.place(&call.receiver, Access::WRITE)?;
        let held = self.hold(&device);
        let (positions, devices) = self.arguments(call.args.iter(), false)?;
        let device = self.temporary(format!("{held}.call_swap(context{devices})"));
        Ok(Both {
            rust: self.checked(call, quote_at!(call => #slice.__swap_elements(#(#positions),*))),
            device,
        })
    }

    /// A method of a value, which on both sides is a function of ours.
    fn pure<'e>(
        &mut self,
        call: &impl quote::ToTokens,
        (name, generics): (&Ident, TokenStream),
        Both { rust: receiver, device }: Both,
        rest: impl Iterator<Item = &'e Expr>,
    ) -> Result<Both> {
        // Enough for a short loop of sines to count as worth sharing.
        (0..4).for_each(|_| self.count_operation());
        let (arguments, devices) = self.arguments(rest, false)?;
        let rust = quote_at!(name => __k::methods::#name #generics(#receiver, #(#arguments),*));
        Ok(if builtins::method(&name.to_string()) == Some(Method::Faulting) {
            let device =
                self.temporary(format!("methods::call_{name}(context, {device}{devices})"));
            Both { rust: self.checked(call, rust), device }
        } else if name == "scalar" {
            let (rust, of_type) = self.typed(name, rust);
            Both {
                rust,
                device: self
                    .temporary(format!("methods::call_scalar<{of_type}>({device}{devices})")),
            }
        } else {
            Both {
                rust,
                device: self.temporary(format!("methods::call_{name}({device}{devices})")),
            }
        })
    }

    /// The body of a team's loop.
    fn closure(&mut self, closure: &ExprClosure) -> Result<Both> {
        if let Some(input) = closure.inputs.iter().find(|input| is_compound(input)) {
            refuse!(input, "give this a name, and take it apart with `let`");
        }
        if closure.capture.is_some() || closure.asyncness.is_some() || closure.lifetimes.is_some() {
            refuse!(closure, "write a plain closure, such as `|k| ..`");
        }
        self.operations = None;
        let slot = self.slot(closure);
        let device = self.fresh("body");
        let names: Vec<_> = closure.inputs.iter().map(|_| self.fresh("p")).collect();
        let outer = std::mem::take(&mut self.frame);
        let variables = self.variables.len();
        self.depth += 1;
        closure.inputs.iter().zip(&names).try_for_each(|(input, name)| self.bind(input, name))?;
        let body = self.deliver(&closure.body, &Destination::Return)?;
        self.emit("return {};");
        self.depth -= 1;
        self.variables.truncate(variables);
        let Frame { storage, statements, .. } = std::mem::replace(&mut self.frame, outer);

        let of_type = self.slot_type(&slot);
        let parameters = names.join(", auto ");
        self.emit(format!(
            "auto {device} = [&](auto {parameters}) -> {of_type} {{\n{storage}{statements}}};"
        ));
        let inputs = &closure.inputs;
        let body = self.tied(&slot, body);
        let output = match &closure.output {
            syn::ReturnType::Type(_, declared) => quote!(#declared),
            syn::ReturnType::Default => quote!(_),
        };
        let rust =
            quote_at!(closure => |#inputs| -> __k::Checked<#output> { __k::Checked::Ok(#body) });
        Ok(Both { rust, device })
    }
}
