//! An expression as its author would have typed it, for a fault's message.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

pub(crate) fn spelt(tokens: TokenStream) -> String {
    let (mut text, mut operator) = (String::new(), String::new());
    let mut follows_operand = false;
    for token in tokens {
        match token {
            TokenTree::Punct(punct) => {
                operator.push(punct.as_char());
                if punct.spacing() == Spacing::Joint {
                    continue;
                }
                text += &match std::mem::take(&mut operator).as_str() {
                    separator @ ("," | ";" | ":") => format!("{separator} "),
                    tight @ ("." | ".." | "..=" | "::" | "!") => tight.into(),
                    binary if follows_operand => format!(" {binary} "),
                    unary => unary.into(),
                };
                follows_operand = false;
                continue;
            }
            TokenTree::Group(group) => {
                let inside = spelt(group.stream());
                text += &match group.delimiter() {
                    Delimiter::Parenthesis => format!("({inside})"),
                    Delimiter::Bracket => format!("[{inside}]"),
                    Delimiter::Brace => {
                        format!("{}{{ {inside} }}", if follows_operand { " " } else { "" })
                    }
                    Delimiter::None => {
                        format!("{}{inside}", if follows_operand { " " } else { "" })
                    }
                };
            }
            word => text += &format!("{}{word}", if follows_operand { " " } else { "" }),
        }
        follows_operand = true;
    }
    text
}

#[test]
fn expressions_are_spaced_as_rustfmt_would() -> syn::Result<()> {
    use quote::ToTokens;
    for text in [
        "x[i + 1]",
        "u[[i - 1, j]]",
        "-a / (*b as f64)",
        "f(&x[..n], T::ONE)",
        "assert!(a != b && !c)",
    ] {
        assert_eq!(spelt(syn::parse_str::<syn::Expr>(text)?.to_token_stream()), text);
    }
    Ok(())
}
