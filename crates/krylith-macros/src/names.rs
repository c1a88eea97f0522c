//! Rust's names as C++ has them, and names of our own.

use proc_macro2::{Ident, Span};
use syn::Member;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

/// A private span, at the place of the user's tokens.
pub(crate) fn span_at(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

/// A variable that the user's code cannot see.
pub(crate) fn private(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// The name in ASCII, which is all that device compilers take.
pub(crate) fn ascii(name: &Ident) -> String {
    let spell = |c: char| if c.is_ascii() { c.into() } else { format!("U{:x}", u32::from(c)) };
    name.unraw().to_string().chars().map(spell).collect()
}

/// A field's name. The prefix avoids keywords; the parts of a complex number are the prelude's.
pub(crate) fn field(member: &Member) -> String {
    match member {
        Member::Named(name) if name == "re" || name == "im" => name.to_string(),
        Member::Named(name) => format!("m_{}", ascii(name)),
        Member::Unnamed(position) => format!("m_{}", position.index),
    }
}

/// Whether Rust's conventions make this a type or a constant, and not a function or a variable. A
/// name that breaks them fails to compile.
pub(crate) fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}
