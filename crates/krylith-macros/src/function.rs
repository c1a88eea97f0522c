//! `#[kernel::function]`.
//!
//! The function becomes one that takes nothing and returns a type that stands for it. So it is
//! imported, given generic arguments and passed around as any function is, and its name hides no
//! variable.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Result};

use crate::body::{Bodies, RawSource, bodies};
use crate::names::{ascii, is_capitalised};
use crate::refuse;
use crate::signature::Signature;

pub(crate) fn expand(item: ItemFn, raw: Option<RawSource>) -> Result<TokenStream> {
    let signature = Signature::new(item.sig)?;
    let Signature { name, unsafety, generics, parameters, output } = &signature;
    if is_capitalised(name) {
        refuse!(name, "kernels take this for a type or a constant; start it with a small letter");
    }
    let (inlining, attributes): (Vec<_>, Vec<_>) =
        item.attrs.iter().partition(|attribute| attribute.path().is_ident("inline"));
    // Only what is inlined into a kernel gets its AVX2. Without optimisation, that would add up
    // every callee's stack.
    let by_profile = quote!(#[cfg_attr(debug_assertions, inline)] #[cfg_attr(not(debug_assertions), inline(always))]);
    let inlining = inlining.first().map_or(by_profile, |chosen| quote!(#chosen));
    let Bodies { items, .. } = bodies(&signature, *item.block, raw, inlining)?;

    let types = parameters.iter().map(|parameter| &parameter.of_type);
    let pointer = quote!(#unsafety fn(#(#types),*) -> ::krylith::kernel::Checked<#output>);
    let (declared, arguments, conditions) = generics.split_for_impl();
    let (marker, value) = signature.marker();
    let turbofish = signature.turbofish();
    let visibility = &item.vis;
    let symbol = ascii(name);
    Ok(quote! {
        #(#attributes)*
        #[allow(clippy::type_complexity)]
        #visibility fn #name #generics()
            -> impl ::krylith::kernel::support::Definition<Signature = #pointer> #conditions
        {
            #items
            #marker
            // SAFETY: both functions were made from one body.
            unsafe impl #declared __k::Definition for __Marker #arguments #conditions {
                type Signature = #pointer;
                const SYMBOL: &'static str = #symbol;
                const HOST: Self::Signature = __host #turbofish;
                const DEVICE: __k::Translation = __device #turbofish;
            }
            #value
        }
    })
}
