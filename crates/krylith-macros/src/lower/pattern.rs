//! Patterns: those that bind, and those that `match` tests.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Local, Pat, PatIdent, RangeLimits, Result};

use super::control::is_statement;
use super::{Both, Lowering, bare};
use crate::names::{field, is_capitalised, private};
use crate::signature::Parameter;
use crate::{quote_at, refuse};

/// A pattern without its type and its parentheses.
pub(super) fn plain(pattern: &Pat) -> &Pat {
    match pattern {
        Pat::Type(typed) => plain(&typed.pat),
        Pat::Paren(inner) => plain(&inner.pat),
        _ => pattern,
    }
}

/// Whether a pattern takes its value apart. If that were a reference, Rust would bind references.
pub(super) fn is_compound(pattern: &Pat) -> bool {
    !matches!(plain(pattern), Pat::Ident(_) | Pat::Wild(_))
}

fn ensure_by_value(binding: &PatIdent) -> Result<()> {
    match binding.by_ref {
        Some(keyword) => refuse!(keyword, "borrow on the right instead, as in `let x = &y;`"),
        None => Ok(()),
    }
}

/// The variable that takes the whole value, if that is all the pattern is.
fn simple_name(pattern: &Pat) -> Result<Option<&Ident>> {
    match plain(pattern) {
        Pat::Ident(binding @ PatIdent { ident, subpat: None, .. }) => {
            ensure_by_value(binding).map(|()| Some(ident))
        }
        _ => Ok(None),
    }
}

/// Part of a `let`, whose value is known and whose variables are not yet in scope.
struct Pending<'p> {
    pattern: &'p Pat,
    value: String,
    slot: Option<Ident>,
}

impl Lowering<'_> {
    /// Binds a function's parameter, and returns its C++ declaration.
    pub(super) fn parameter(&mut self, parameter: &Parameter) -> Result<String> {
        let Parameter { pattern, of_type, is_function } = parameter;
        if *is_function {
            parameter.name().map(|name| self.declare(name, true));
            return Ok("Unit".into());
        }
        if is_compound(pattern) {
            self.checks.extend(quote_at!(of_type => let _ = __k::value::<#of_type>;));
        }
        let name = self.fresh("p");
        self.bind(pattern, &name)?;
        Ok(format!("{} {name}", self.type_name(of_type)))
    }

    pub(super) fn local(&mut self, local: &Local) -> Result<TokenStream> {
        let Some(start) = &local.init else {
            refuse!(
                local,
                "give this variable its value here, as in `let x = if c {{ 1 }} else {{ 2 }};`"
            );
        };
        if let Some((keyword, _)) = start.diverge {
            refuse!(keyword, "kernels have no `let … else`; test with `if`");
        }
        let mut pending = Vec::new();
        let pattern = &local.pat;
        let rust = self.initialiser(pattern, &start.expr, &mut pending)?;
        let keyword = local.let_token;
        let mut ties = TokenStream::new();
        for Pending { pattern, value, slot } in pending {
            match (simple_name(pattern)?, slot) {
                (Some(name), Some(slot)) => {
                    let of_type = self.slot_type(&slot);
                    let variable = self.declare(name, false);
                    self.emit(format!("{of_type} {variable} = {value};"));
                    ties.extend(
                        self.in_probe(quote_at!(name => __k::tie_variable(#slot, &#name);)),
                    );
                }
                _ => self.bind(pattern, &value)?,
            }
        }
        Ok(quote!(#keyword #pattern = #rust; #ties))
    }

    /// Evaluates what `let` binds. Its variables come into scope only after all of that.
    fn initialiser<'p>(
        &mut self,
        pattern: &'p Pat,
        value: &Expr,
        pending: &mut Vec<Pending<'p>>,
    ) -> Result<TokenStream> {
        // No tuple is made for `let (a, b) = (x, y)`, so its parts may be references.
        if let (Pat::Tuple(names), Expr::Tuple(values)) = (plain(pattern), bare(value))
            && names.elems.len() == values.elems.len()
        {
            let parts = names
                .elems
                .iter()
                .zip(&values.elems)
                .map(|(name, value)| self.initialiser(name, value, pending));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return Ok(quote_at!(values => (#(#parts,)*)));
        }
        // The slot is for the variable's own type, since its value may be coerced to that.
        let slot = simple_name(pattern)?.map(|name| self.slot(name));
        let Both { rust, device } = match &slot {
            // A call around the branches would end the life of any temporary that they borrow.
            Some(slot) if is_statement(bare(value)) => self.statement_value(value, slot)?,
            _ => self.value(value)?,
        };
        pending.push(Pending { pattern, value: device, slot });
        Ok(if is_compound(pattern) { quote_at!(value => __k::value(#rust)) } else { rust })
    }

    /// Declares the variables of a pattern that cannot fail.
    pub(super) fn bind(&mut self, pattern: &Pat, value: &str) -> Result<()> {
        match plain(pattern) {
            Pat::Wild(_) => {}
            Pat::Ident(binding @ PatIdent { subpat: None, .. }) => {
                ensure_by_value(binding)?;
                let variable = self.declare(&binding.ident, false);
                self.emit(format!("auto {variable} = {value};"));
            }
            Pat::Tuple(syn::PatTuple { elems, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => {
                for (k, part) in elems.iter().enumerate() {
                    self.bind(part, &format!("{value}.m_{k}"))?;
                }
            }
            Pat::Slice(array) => {
                for (k, part) in array.elems.iter().enumerate() {
                    self.bind(part, &format!("{value}[{k}]"))?;
                }
            }
            Pat::Struct(whole) => {
                for part in &whole.fields {
                    self.bind(&part.pat, &format!("{value}.{}", field(&part.member)))?;
                }
            }
            Pat::Rest(rest) => refuse!(rest, "write `_` for each part that is not needed"),
            Pat::Reference(reference) => {
                refuse!(reference, "bind the reference, and read it with `*`")
            }
            other => refuse!(other, "bind a name, `_`, or a tuple, an array or a struct of those"),
        }
        Ok(())
    }

    /// An arm's pattern, and C++ for how many of its alternatives `value`, of the slot's type,
    /// matches. Its variable, if it has one, goes to `bound`.
    pub(super) fn test(
        &mut self,
        pattern: &Pat,
        (slot, value): (&Ident, &str),
        bound: &mut Vec<Ident>,
    ) -> Result<Both> {
        let compare = |this: &mut Self, operator: &str, constant: &dyn ToTokens| {
            let constant = constant.to_token_stream();
            let source = private("source");
            let hole = quote_at!(constant => __k::constant(#slot, const { #constant }, #source));
            format!("{value} {operator} {}", this.hole(hole))
        };
        let device = match plain(pattern) {
            Pat::Wild(_) => "true".into(),
            Pat::Lit(literal) => compare(self, "==", literal),
            Pat::Path(constant) => compare(self, "==", constant),
            Pat::Ident(PatIdent { ident, subpat: None, .. }) if is_capitalised(ident) => {
                compare(self, "==", ident)
            }
            Pat::Ident(binding @ PatIdent { ident, mutability, subpat, .. }) => {
                ensure_by_value(binding)?;
                bound.push(ident.clone());
                // With `@`, rustc refuses a name that is really a constant's.
                let Both { rust, device } = match subpat {
                    Some((_, inner)) => self.test(inner, (slot, value), bound)?,
                    None => Both { rust: quote!(_), device: "true".into() },
                };
                return Ok(Both { rust: quote_at!(ident => #mutability #ident @ (#rust)), device });
            }
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { "<=" } else { "<" };
                let mut side = |operator, end: &Option<Box<Expr>>| {
                    end.as_ref().map_or("true".into(), |end| compare(self, operator, end))
                };
                format!("{} && {}", side(">=", &range.start), side(below, &range.end))
            }
            Pat::Or(choices) => {
                let tests = choices.cases.iter().map(|case| self.test(case, (slot, value), bound));
                let tests =
                    tests.map(|test| test.map(|test| (test.rust, format!("({})", test.device))));
                let (rust, device): (Vec<_>, Vec<_>) = tests.collect::<Result<_>>()?;
                return Ok(Both { rust: quote!(#(#rust)|*), device: device.join(" + ") });
            }
            other => refuse!(
                other,
                "a kernel matches one integer or `bool`; test anything else with `if`"
            ),
        };
        Ok(Both { rust: quote!(#pattern), device })
    }
}
