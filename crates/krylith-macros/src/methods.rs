//! `#[device_methods]`, for krylith's own containers.

use quote::format_ident;
use syn::{ImplItem, ItemImpl, Visibility, parse_quote};

/// Repeats each public method under the name by which kernels call it. A user's trait cannot then
/// stand in for one on the host alone.
pub(crate) fn expand(mut block: ItemImpl) -> ItemImpl {
    for item in block.items.clone() {
        if let ImplItem::Fn(mut method) = item
            && matches!(method.vis, Visibility::Public(_))
        {
            method.sig.ident = format_ident!("__{}", method.sig.ident);
            method.attrs.push(parse_quote!(#[doc(hidden)]));
            block.items.push(ImplItem::Fn(method));
        }
    }
    block
}
