//! What kernels and functions have in common in front of their bodies.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{
    FnArg, GenericParam, Generics, Pat, PathArguments, Result, ReturnType, Token, Type,
    TypeParamBound, WherePredicate, parse_quote,
};

use crate::{quote_at, refuse};

/// A function's header, with each `Fn` bound turned into a `Function` bound on a named type.
pub(crate) struct Signature {
    pub(crate) name: Ident,
    pub(crate) unsafety: Option<Token![unsafe]>,
    pub(crate) generics: Generics,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) output: Type,
}

pub(crate) struct Parameter {
    pub(crate) pattern: Pat,
    pub(crate) of_type: Type,
    pub(crate) is_function: bool,
}

/// A type without the parentheses, visible or not, around it.
pub(crate) fn bare(of_type: &Type) -> &Type {
    match of_type {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        _ => of_type,
    }
}

fn result_type(output: &ReturnType) -> Type {
    match output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, of_type) => (**of_type).clone(),
    }
}

/// Rewrites `Fn(A) -> R`, and says whether these are the bounds of a function.
fn rewrite_bounds(bounds: &mut Punctuated<TypeParamBound, Token![+]>) -> Result<bool> {
    let mut is_function = false;
    for bound in bounds {
        let TypeParamBound::Trait(inner) = &*bound else { continue };
        let Some(last) = inner.path.segments.last() else { continue };
        is_function |= last.ident == "Fn" || last.ident == "Function";
        if let PathArguments::Parenthesized(call) = &last.arguments {
            if last.ident != "Fn" {
                refuse!(last, "a marked function has no state; write `Fn`");
            }
            let inputs = &call.inputs;
            let output = result_type(&call.output);
            *bound = syn::parse2(quote_at!(last =>
                ::krylith::kernel::Function<fn(#inputs) -> ::krylith::kernel::Checked<#output>>
            ))?;
        }
    }
    Ok(is_function)
}

/// Rewrites all bounds, and returns the names of the types that are functions.
fn rewrite_generics(generics: &mut Generics) -> Result<Vec<Ident>> {
    if let Some(lifetime) = generics.lifetimes().next() {
        refuse!(lifetime, "kernels need no named lifetimes; leave it out");
    }
    let (mut functions, mut unbounded) = (Vec::new(), Vec::new());
    for parameter in generics.type_params_mut() {
        if rewrite_bounds(&mut parameter.bounds)? {
            functions.push(parameter.ident.clone());
        }
        // The bound goes where the user's own are, for clippy objects to bounds in two places.
        if parameter.bounds.is_empty() {
            unbounded.push(parameter.ident.clone());
        } else {
            parameter.bounds.push(parse_quote!('static));
        }
    }
    for name in unbounded {
        generics.make_where_clause().predicates.push(parse_quote!(#name: 'static));
    }
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && rewrite_bounds(&mut predicate.bounds)?
            && let Type::Path(bounded) = bare(&predicate.bounded_ty)
        {
            functions.extend(bounded.path.get_ident().cloned());
        }
    }
    Ok(functions)
}

impl Signature {
    pub(crate) fn new(header: syn::Signature) -> Result<Self> {
        if header.constness.is_some() || header.asyncness.is_some() || header.abi.is_some() {
            refuse!(header.fn_token, "only `unsafe` may come before this `fn`; remove the rest");
        }
        let mut generics = header.generics;
        let mut functions = rewrite_generics(&mut generics)?;
        let mut parameters = Vec::new();
        for input in header.inputs {
            let FnArg::Typed(typed) = input else {
                refuse!(
                    input,
                    "a kernel has no `self`; write a free function that takes the fields"
                );
            };
            if let Some(attribute) = typed.attrs.first() {
                refuse!(attribute, "put this attribute on the whole function");
            }
            let mut of_type = *typed.ty;
            if let Type::ImplTrait(anonymous) = bare(&of_type) {
                let mut bounds = anonymous.bounds.clone();
                let name = format_ident!("Function{}", parameters.len());
                if !rewrite_bounds(&mut bounds)? {
                    refuse!(anonymous, "give this type a name, as in `fn f<T: Scalar>(x: T)`");
                }
                generics.params.push(parse_quote!(#name: #bounds));
                of_type = parse_quote!(#name);
                functions.push(name);
            }
            if let Type::BareFn(pointer) = bare(&of_type) {
                refuse!(pointer, "a GPU cannot call a pointer; write `impl Fn(..) -> ..`");
            }
            let is_function = matches!(bare(&of_type), Type::Path(named)
                if functions.iter().any(|function| named.path.is_ident(function)));
            parameters.push(Parameter { pattern: *typed.pat, of_type, is_function });
        }
        let output = result_type(&header.output);
        if let Type::Reference(reference) = bare(&output) {
            refuse!(reference, "a marked function cannot return a reference; return an index");
        }
        Ok(Self { name: header.ident, unsafety: header.unsafety, generics, parameters, output })
    }

    /// `::<T, N>`, which passes the generic parameters on to an inner item.
    pub(crate) fn turbofish(&self) -> TokenStream {
        let (_, arguments, _) = self.generics.split_for_impl();
        let turbofish = arguments.as_turbofish();
        quote!(#turbofish)
    }

    /// A struct `__Marker` with the same generic parameters, and its one value.
    pub(crate) fn marker(&self) -> (TokenStream, TokenStream) {
        let unbounded = self.generics.params.iter().map(|parameter| match parameter {
            GenericParam::Type(parameter) => {
                let name = &parameter.ident;
                quote!(#name)
            }
            other => quote!(#other),
        });
        let types = self.generics.type_params().map(|parameter| &parameter.ident);
        let turbofish = self.turbofish();
        (
            quote! {
                struct __Marker<#(#unbounded),*>(::core::marker::PhantomData<fn() -> (#(#types,)*)>);
            },
            quote!(__Marker #turbofish(::core::marker::PhantomData)),
        )
    }
}

impl Parameter {
    /// The name that it has, if its pattern is just that.
    pub(crate) fn name(&self) -> Option<&Ident> {
        let Pat::Ident(binding) = &self.pattern else { return None };
        Some(&binding.ident)
    }
}
