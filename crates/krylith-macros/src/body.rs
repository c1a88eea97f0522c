//! From a body to the two inner functions `__host` and `__device`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::visit::Visit;
use syn::{Attribute, Block, Ident, Item, LitStr, Pat, Result, Stmt, Token};

use crate::lower::{Lowered, Pass, lower};
use crate::names::private;
use crate::signature::Signature;
use crate::{quote_at, refuse};

/// The option `unsafe(device = "…")`.
pub(crate) struct RawSource {
    unsafety: Token![unsafe],
    text: LitStr,
}

impl RawSource {
    pub(crate) fn parse_optional(input: ParseStream<'_>) -> Result<Option<Self>> {
        const FORM: &str = "the only option is `unsafe(device = \"C++ statements\")`";
        if input.is_empty() {
            return Ok(None);
        }
        let unsafety = input.parse().map_err(|_| input.error(FORM))?;
        let inner = input;
        let content;
        syn::parenthesized!(content in inner);
        let key: Ident = content.parse()?;
        if key != "device" {
            refuse!(key, "{FORM}");
        }
        content.parse::<Token![=]>()?;
        Ok(Some(Self { unsafety, text: content.parse()? }))
    }
}

/// The items that a kernel and a function both contain.
pub(crate) struct Bodies {
    pub(crate) items: TokenStream,
    /// The operations in the body, unless loops or calls hide how many run.
    pub(crate) operations: Option<usize>,
}

/// Finds an attribute that could change what a body does. Bodies are rebuilt without their
/// attributes.
#[derive(Default)]
struct Attributes<'a> {
    lints: Vec<&'a Attribute>,
    other: Option<&'a Attribute>,
}

impl<'a> Visit<'a> for Attributes<'a> {
    fn visit_attribute(&mut self, attribute: &'a Attribute) {
        let name = attribute.path().segments.first().map(|first| first.ident.to_string());
        match name.as_deref() {
            Some("allow") => self.lints.push(attribute),
            Some("doc" | "rustfmt") => {}
            _ => self.other = self.other.or(Some(attribute)),
        }
    }

    fn visit_item(&mut self, _: &'a Item) {}
}

fn fill_template(template: &str, holes: &[TokenStream]) -> TokenStream {
    quote!(__k::fill(#template, &[#(#holes),*]))
}

/// Returns the host's block and the block that makes the device's source.
fn translated(signature: &Signature, mut block: Block) -> Result<(Lowered, TokenStream)> {
    // Constants are evaluated outside the probe, so they must be declared there.
    let is_item =
        |statement: &mut Stmt| matches!(statement, Stmt::Item(Item::Const(_) | Item::Use(_)));
    let items: Vec<_> = block.stmts.extract_if(.., is_item).collect();
    // Beside the user's own imports, this one cannot be hidden by them.
    let items = quote!(#[allow(unused_imports)] use ::krylith::kernel::support as __k; #(#items)*);
    let mut attributes = Attributes::default();
    attributes.visit_block(&block);
    if let Some(attribute) = attributes.other {
        refuse!(attribute, "put this attribute on the whole function, or test a `const` with `if`");
    }
    let lints = attributes.lints.iter().map(|attribute| &attribute.meta);

    let mut host = lower(signature, &block, Pass::Host)?;
    let Lowered { rust: probe, template, holes, slots, checks, .. } =
        lower(signature, &block, Pass::Probe)?;
    let body = &host.rust;
    host.rust = quote!({ #(#![#lints])* #items #body });

    let patterns = signature.parameters.iter().map(|parameter| &parameter.pattern);
    let types = signature.parameters.iter().map(|parameter| &parameter.of_type);
    let output = &signature.output;
    let filled = fill_template(&template, &holes);
    let device = quote!({
        #items
        #(let #slots = __k::Slot::new();)*
        let _ = |#(#patterns: #types),*| -> __k::Checked<#output> { #probe };
        #checks
        #filled
    });
    Ok((host, device))
}

/// The block that puts the user's own C++ behind the signature, where parameters have their Rust
/// names.
fn verbatim(
    signature: &Signature,
    RawSource { unsafety, text }: &RawSource,
) -> Result<TokenStream> {
    let source = private("source");
    let type_name = |of_type| quote_at!(of_type => __k::type_name::<#of_type>(#source));
    let mut holes = vec![quote!(#text.into()), type_name(&signature.output)];
    let mut template = String::from("$1$ operator()(Context& context");
    for parameter in &signature.parameters {
        let name = match (parameter.name(), &parameter.pattern) {
            (Some(name), _) if !parameter.is_function => name.unraw().to_string(),
            (_, Pat::Wild(_)) => String::new(),
            (_, other) => {
                refuse!(other, "device source takes values and references, each by a name")
            }
        };
        template += &format!(", ${}$ {name}", holes.len());
        holes.push(type_name(&parameter.of_type));
    }
    template += ") const {\n";
    for parameter in signature.generics.type_params() {
        template += &format!("  using {} = ${}$;\n", parameter.ident, holes.len());
        let name = &parameter.ident;
        holes.push(quote_at!(name => __k::type_name::<#name>(#source)));
    }
    for parameter in signature.generics.const_params() {
        template += &format!("  constexpr auto {} = ${}$;\n", parameter.ident, holes.len());
        let name = &parameter.ident;
        holes.push(quote_at!(name => __k::constant(__k::Slot::new(), #name, #source)));
    }
    let filled = fill_template(&(template + "$0$\n  return {};\n}"), &holes);
    // The user's own `unsafe` opens a block, so that `forbid(unsafe_code)` sees it. Clippy finds no
    // comment above an attribute, so it is told not to ask for one.
    let vouched = quote::quote_spanned!(unsafety.span=> #unsafety { __k::vouch_for_source() });
    Ok(quote!({ #[allow(clippy::undocumented_unsafe_blocks)] #vouched; #filled }))
}

pub(crate) fn bodies(
    signature: &Signature,
    block: Block,
    raw: Option<RawSource>,
    inlining: TokenStream,
) -> Result<Bodies> {
    let Signature { unsafety, generics, output, .. } = signature;
    let (host, device, operations) = match raw {
        Some(raw) => {
            let host = quote!({ __k::Checked::Ok((move || -> #output #block)()) });
            (host, verbatim(signature, &raw)?, None)
        }
        None => {
            let (host, device) = translated(signature, block)?;
            (host.rust, device, host.operations)
        }
    };
    let patterns = signature.parameters.iter().map(|parameter| &parameter.pattern);
    let types = signature.parameters.iter().map(|parameter| &parameter.of_type);
    let source = private("source");
    let conditions = &generics.where_clause;
    let items = quote! {
        use ::krylith::kernel::support as __k;
        #[allow(unused_imports)]
        use __k::{Indexed as _, IsMarked as _, IsUnmarked as _, Load as _, Qualifier as _, SliceMethods as _, Sliced as _};

        #inlining
        #[allow(arithmetic_overflow, unconditional_panic, unreachable_code, clippy::all)]
        #unsafety fn __host #generics(#(#patterns: #types),*) -> __k::Checked<#output> #conditions #host

        #[allow(arithmetic_overflow, unconditional_panic, unsafe_op_in_unsafe_fn, unused, clippy::all)]
        #unsafety fn __device #generics(#source: &mut __k::Source) -> ::std::string::String #conditions #device
    };
    Ok(Bodies { items, operations })
}
