//! `#[precompiled]`: generic methods whose copy for `f64` and `i32` is compiled in the crate that
//! defines them.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, ImplItem, ImplItemFn, ItemImpl, Result, Type, Visibility, parse_quote};

use crate::refuse;

pub(crate) fn expand(mut block: ItemImpl) -> Result<TokenStream> {
    if let Some((_, name, _)) = &block.trait_ {
        refuse!(name, "only inherent methods can be precompiled");
    }
    let has_index = block.generics.type_params().any(|parameter| parameter.ident == "I");
    let index = if has_index { quote!(I) } else { quote!(i32) };
    let mut shells = Vec::new();
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item {
            shells.push(ImplItem::Fn(split(method, &block.self_ty, &index)?));
        }
    }
    block.items.extend(shells);
    Ok(block.into_token_stream())
}

/// Renames `method` and makes it private. Returns what takes its place, which chooses between the
/// two copies.
fn split(method: &mut ImplItemFn, owner: &Type, index: &TokenStream) -> Result<ImplItemFn> {
    if !method.sig.generics.params.is_empty() {
        refuse!(&method.sig.generics, "a precompiled method has no parameters of its own");
    }
    let mut shell = method.clone();
    let generic = format_ident!("{}_for_any_types", method.sig.ident);
    method.sig.ident = generic.clone();
    method.vis = Visibility::Inherited;

    let (mut arguments, mut names, mut types) = (Vec::new(), Vec::new(), Vec::new());
    for (position, input) in shell.sig.inputs.iter_mut().enumerate() {
        let name = format_ident!("argument_{position}");
        match input {
            FnArg::Receiver(receiver) => {
                arguments.push(receiver.self_token.to_token_stream());
                types.push(receiver.ty.clone());
            }
            FnArg::Typed(parameter) => {
                parameter.pat = parse_quote!(#name);
                arguments.push(name.to_token_stream());
                types.push(parameter.ty.clone());
            }
        }
        names.push(name);
    }
    let output = &shell.sig.output;
    let pointer = without_self(quote!(fn(#(#types),*) #output), owner);
    // A static is compiled in the crate that defines it, and a branch that a constant rules out is
    // not compiled at all.
    shell.block = parse_quote!({
        if const { krylith::algorithm::has_default_types::<T, #index>() } {
            let compiled: &dyn ::std::any::Any = {
                type T = f64;
                #[allow(dead_code)]
                type I = i32;
                static COMPILED: #pointer = |#(#names),*| <#owner>::#generic(#(#names),*);
                &COMPILED
            };
            compiled.downcast_ref::<#pointer>().expect("the types are the same")(#(#arguments),*)
        } else {
            Self::#generic(#(#arguments),*)
        }
    });
    Ok(shell)
}

/// Replaces `Self`, which a static cannot name.
fn without_self(tokens: TokenStream, owner: &Type) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "Self" => owner.to_token_stream(),
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), without_self(group.stream(), owner)).into_token_stream()
        }
        other => other.into(),
    };
    tokens.into_iter().map(replace).collect()
}
