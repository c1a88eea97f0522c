//! `#[derive(Value)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Result, parse_quote};

use crate::names::{ascii, field};
use crate::{quote_at, refuse};

fn ensure_layout_is_c(item: &DeriveInput) -> Result<()> {
    let mut hints =
        item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")).peekable();
    if hints.peek().is_none() {
        refuse!(&item.ident, "a GPU needs to know this struct's layout; add `#[repr(C)]`");
    }
    for hint in hints {
        if !hint.parse_args::<syn::Ident>().is_ok_and(|name| name == "C") {
            refuse!(hint, "a GPU lays out structs in one way only; write `#[repr(C)]` alone");
        }
    }
    Ok(())
}

pub(crate) fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &item.data else {
        refuse!(&item.ident, "kernels have structs only; for an enum, use integer constants");
    };
    if data.fields.is_empty() {
        refuse!(
            &item.ident,
            "an empty struct holds nothing for a kernel; add a field, or use `()`"
        );
    }
    if let Some(lifetime) = item.generics.lifetimes().next() {
        refuse!(lifetime, "a `Value` holds no references; pass those as parameters of their own");
    }
    ensure_layout_is_c(&item)?;
    let support = quote!(::krylith::kernel::support);
    for parameter in item.generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#support::Field));
    }
    let name = &item.ident;
    let symbol = ascii(&item.ident);
    let (declared, arguments, conditions) = item.generics.split_for_impl();
    let declarations = data.fields.members().zip(&data.fields).map(|(member, declared)| {
        let name = field(&member);
        let of_type = &declared.ty;
        quote_at!(of_type => (#name, ::krylith::kernel::support::field_type::<#of_type>))
    });
    let members = data.fields.members();
    Ok(quote! {
        // SAFETY: C++ lays out the same fields by the same rules, and asserts the size.
        unsafe impl #declared #support::Local for #name #arguments #conditions {
            fn device_type(source: &mut #support::Source) -> ::std::string::String {
                source.structure::<Self>(#symbol, &[#(#declarations),*])
            }
        }

        impl #declared #support::KernelsCannotFollowDeref for #name #arguments #conditions {}

        // SAFETY: as above.
        unsafe impl #declared #support::Field for #name #arguments #conditions {}

        // SAFETY: as above.
        unsafe impl #declared ::krylith::kernel::Value for #name #arguments #conditions {
            type Plain = Self;

            #[inline(always)]
            fn to_plain(value: Self) -> Self {
                value
            }

            #[inline(always)]
            fn from_plain(plain: Self) -> Self {
                plain
            }

            fn device_literal(value: Self, source: &mut #support::Source) -> ::std::string::String {
                let fields = [#(::krylith::kernel::Value::device_literal(value.#members, source)),*];
                source.aggregate::<Self>(&fields)
            }
        }
    })
}
