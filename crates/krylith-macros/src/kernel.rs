//! `#[kernel]`.
//!
//! The function becomes one that takes containers in place of references, and returns a `Kernel`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Generics, ItemFn, Result, Type, TypeReference, parse_quote};

use crate::body::{Bodies, RawSource, bodies};
use crate::names::{ascii, private};
use crate::signature::{Parameter, Signature, bare};
use crate::{quote_at, refuse};

/// What the first parameter says.
struct Unit {
    /// The number of indices.
    rank: TokenStream,
    is_team: bool,
    /// Makes the first argument from an `Item`.
    argument: TokenStream,
}

fn unit(signature: &Signature, item: &Ident) -> Result<Unit> {
    const FORMS: &str = "a kernel's first parameter is its place in the loop: write `i: usize`, \
        `[i, j]: [usize; 2]`, `[i, j, k]: [usize; 3]` or `team: &mut Team`";
    let Some(first) = signature.parameters.first() else { refuse!(&signature.name, "{FORMS}") };
    let is_named = |of_type: &Type, name: &str| {
        matches!(bare(of_type), Type::Path(named)
            if named.path.segments.last().is_some_and(|last| last.ident == name))
    };
    let (rank, is_team, argument) = match bare(&first.of_type) {
        single if is_named(single, "usize") => (quote!(1), false, quote!(#item.point[0])),
        Type::Array(array) if is_named(&array.elem, "usize") => {
            let len = &array.len;
            (quote!(#len), false, quote!(#item.point))
        }
        Type::Reference(team) if team.mutability.is_some() && is_named(&team.elem, "Team") => {
            (quote!(1), true, quote!(&mut #item.team()))
        }
        other => refuse!(other, "{FORMS}"),
    };
    Ok(Unit { rank, is_team, argument })
}

/// One parameter after the first.
struct Bound {
    /// The type that implements `Parameter`.
    kind: TokenStream,
    /// The parameter of the outer function.
    declaration: TokenStream,
    /// Turns that into what a launch holds.
    binding: TokenStream,
}

/// A further bound for the item's own element or row, if that is of a generic type. `Argument`
/// alone would not let rustc infer the type, since `&T` might be any kind of parameter.
fn inference_hint(
    reference: &TypeReference,
    generics: &Generics,
    rank: &TokenStream,
) -> Option<TokenStream> {
    let mut element = bare(&reference.elem);
    let mut rank = rank.clone();
    while let Type::Array(array) = element {
        (element, rank) = (bare(&array.elem), quote!(2));
    }
    let Type::Path(named) = element else { return None };
    let name =
        &generics.type_params().find(|parameter| named.path.is_ident(&parameter.ident))?.ident;
    let container =
        if reference.mutability.is_some() { quote!(IntoTensorMut) } else { quote!(IntoTensor) };
    Some(quote_at!(reference => + ::krylith::#container<'a, KernelSpace, #name, #rank>))
}

fn bound((position, parameter): (usize, &Parameter), generics: &Generics, unit: &Unit) -> Bound {
    let name = parameter.name().cloned().unwrap_or_else(|| format_ident!("argument_{position}"));
    let of_type = &parameter.of_type;
    let rank = &unit.rank;
    let binding = private("binding");
    // The user's own token would be reported twice if the body left it unused.
    let label = name.unraw().to_string();
    let name = respanned(name);
    let (kind, declaration) = match bare(of_type) {
        Type::Reference(reference) => {
            let (mutability, referent) = (reference.mutability, &reference.elem);
            let kind = quote_at!(of_type => &'static #mutability #referent);
            let argument =
                quote_at!(of_type => ::krylith::kernel::Argument<'a, KernelSpace, #kind, #rank>);
            let hint = inference_hint(reference, generics, rank);
            (kind, quote!(#name: impl #argument #hint))
        }
        _ if parameter.is_function => {
            (quote_at!(of_type => __k::ByName<#of_type>), quote!(#name: #of_type))
        }
        _ => (quote_at!(of_type => __k::ByValue<#of_type>), quote!(#name: #of_type)),
    };
    let binding = match bare(of_type) {
        Type::Reference(_) => quote!(#binding.argument::<#kind, #rank>(#label, #name)?),
        _ => quote_at!(of_type => <#kind>::bind(#name)),
    };
    Bound { kind, declaration, binding }
}

fn respanned(mut name: Ident) -> Ident {
    name.set_span(crate::names::span_at(&name));
    name
}

/// `Cons(a, Cons(b, Nil))`, as a type or as a value.
fn list<'a>(
    items: impl DoubleEndedIterator<Item = &'a TokenStream>,
    end: TokenStream,
    cons: fn(&TokenStream, TokenStream) -> TokenStream,
) -> TokenStream {
    items.rev().fold(end, |tail, head| cons(head, tail))
}

pub(crate) fn expand(item: ItemFn, raw: Option<RawSource>) -> Result<TokenStream> {
    let signature = Signature::new(item.sig)?;
    let Signature { name, unsafety, generics, parameters, output } = &signature;
    let (place, arguments, binding) = (private("item"), private("arguments"), private("binding"));
    let unit = unit(&signature, &place)?;
    let Bodies { items, operations } =
        bodies(&signature, *item.block, raw, quote!(#[inline(always)]))?;

    let Unit { rank, is_team, argument: first } = &unit;
    let all: Vec<_> =
        parameters.iter().enumerate().skip(1).map(|p| bound(p, generics, &unit)).collect();
    let roles: Vec<_> = all
        .iter()
        .map(|Bound { kind, .. }| quote_at!(kind => <#kind as __k::Parameter<#rank>>))
        .collect();
    let held: Vec<_> = roles.iter().map(|role| quote!(#role::Bound)).collect();
    let held = list(held.iter(), quote!(__k::Nil), |head, tail| quote!(__k::Cons<#head, #tail>));
    let bindings = list(
        all.iter().map(|one| &one.binding),
        quote!(__k::NIL),
        |head, tail| quote!(__k::Cons { head: #head, tail: #tail }),
    );
    let given = roles.iter().enumerate().map(|(position, role)| {
        let tails = std::iter::repeat_n(quote!(.tail), position);
        quote!(#role::give(&mut #role::lend(&#arguments #(#tails)*.head, #place)))
    });
    let suits = if *is_team { quote!(suits_a_team) } else { quote!(suits_an_item) };
    let suitability =
        all.iter().map(|Bound { kind, .. }| quote_at!(kind => __k::#suits::<#kind>();));
    let declarations = all.iter().map(|one| &one.declaration);

    let mut outer = generics.clone();
    outer.params.insert(0, parse_quote!(KernelSpace: ::krylith::Space));
    outer.params.insert(0, parse_quote!('a));
    let (declared, type_arguments, conditions) = generics.split_for_impl();
    let (marker, value) = signature.marker();
    let turbofish = signature.turbofish();
    let (attributes, visibility) = (&item.attrs, &item.vis);
    let label = name.unraw().to_string();
    let symbol = ascii(name);
    let operations = operations.map_or(quote!(None), |count| quote!(Some(#count)));
    Ok(quote! {
        #(#attributes)*
        #[allow(clippy::too_many_arguments, clippy::type_complexity)]
        #visibility #unsafety fn #name #outer(#(#declarations),*) -> ::krylith::kernel::Kernel<
            'a,
            KernelSpace,
            impl ::krylith::kernel::Body<#rank, Output = #output>,
            #rank,
        > #conditions {
            #items
            #marker
            // SAFETY: both functions were made from one body, whose parameters these are.
            unsafe impl #declared ::krylith::kernel::Body<#rank> for __Marker #type_arguments #conditions {
                type Output = #output;
                type Arguments = #held;
                const SYMBOL: &'static str = #symbol;
                const IS_TEAM: bool = #is_team;
                const OPERATIONS: ::core::option::Option<usize> = ::core::option::Option::#operations;
                const DEVICE: __k::Translation = __device #turbofish;

                #[inline(always)]
                #[allow(unused_variables, unused_unsafe)]
                unsafe fn host(#place: __k::Item<#rank>, #arguments: &Self::Arguments) -> __k::Checked<#output> {
                    // SAFETY: the caller has this item to itself.
                    unsafe { __host #turbofish(#first, #(#given),*) }
                }
            }
            #(#suitability)*
            #[allow(unused_variables)]
            let bind = |#binding: &mut __k::Binding<'a, KernelSpace>| ::krylith::Result::Ok(#bindings);
            // SAFETY: the arguments are bound as the body's parameters ask.
            unsafe { ::krylith::kernel::Kernel::new(#value, #label, bind) }
        }
    })
}
