//! One walk over a body, which gives Rust for the host and C++ for the device.
//!
//! Every value that is read becomes a C++ variable, in Rust's order of evaluation. So blocks, `if`,
//! `match` and `loop` can have values, and a fault can return from the middle of an expression.

mod builtins;
mod call;
mod control;
mod operator;
mod pattern;
mod place;
mod refusal;
mod value;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Block, Expr, ExprCall, Result};

use self::control::{Destination, Target};
use crate::names::{ascii, private};
use crate::quote_at;
use crate::signature::Signature;
use crate::spelling::spelt;

/// Which copy of the body is wanted. They differ in nothing that inference can see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    Host,
    Probe,
}

pub(crate) struct Lowered {
    /// An expression of type `Checked<_>`.
    pub(crate) rust: TokenStream,
    /// C++ in which `$k$` stands for the text that hole `k` evaluates to.
    pub(crate) template: String,
    pub(crate) holes: Vec<TokenStream>,
    pub(crate) slots: Vec<Ident>,
    /// Statements that only have to compile.
    pub(crate) checks: TokenStream,
    /// How many operations there are, unless loops or calls hide that.
    pub(crate) operations: Option<usize>,
}

/// An expression in both languages. Its C++ has no effects: those are in the statements before it.
struct Both {
    rust: TokenStream,
    device: String,
}

struct Variable {
    name: Ident,
    device: String,
    is_function: bool,
}

/// The C++ of a function or a closure, as far as it has got.
#[derive(Default)]
struct Frame {
    /// Storage for borrowed temporaries, which Rust may keep alive beyond their block.
    storage: String,
    statements: String,
    /// The loops and labelled blocks around the current expression.
    targets: Vec<Target>,
}

struct Lowering<'a> {
    function: &'a Ident,
    pass: Pass,
    frame: Frame,
    depth: usize,
    /// Those in scope, the innermost last.
    variables: Vec<Variable>,
    /// The indices that were evaluated ahead of the place that is being lowered, the outermost
    /// first.
    indices: Vec<Both>,
    names: usize,
    holes: Vec<TokenStream>,
    slots: Vec<Ident>,
    checks: TokenStream,
    operations: Option<usize>,
}

/// An expression without the parentheses, visible or not, around it.
fn bare(expression: &Expr) -> &Expr {
    match expression {
        Expr::Group(inner) => bare(&inner.expr),
        Expr::Paren(inner) => bare(&inner.expr),
        _ => expression,
    }
}

/// The literal by which a fault names an expression.
fn site_of(culprit: &impl ToTokens) -> TokenStream {
    const LONGEST: usize = 60;
    let mut text = spelt(culprit.to_token_stream());
    if text.len() > LONGEST {
        text = format!("{}…", &text[..text.floor_char_boundary(LONGEST)]);
    }
    let place = format!(":{}", culprit.span().unwrap().line());
    quote_at!(culprit => ::core::concat!("`", #text, "` at ", ::core::file!(), #place))
}

pub(crate) fn lower(signature: &Signature, block: &Block, pass: Pass) -> Result<Lowered> {
    let mut lowering = Lowering {
        function: &signature.name,
        pass,
        frame: Frame::default(),
        depth: 1,
        variables: Vec::new(),
        indices: Vec::new(),
        names: 0,
        holes: Vec::new(),
        slots: Vec::new(),
        checks: TokenStream::new(),
        operations: Some(0),
    };
    let mut header =
        format!("{} operator()(Context& context", lowering.type_name(&signature.output));
    for parameter in &signature.parameters {
        header += &format!(", {}", lowering.parameter(parameter)?);
    }
    let body = lowering.block(block, &Destination::Return)?;
    lowering.emit("return {};");
    let Lowering {
        frame: Frame { storage, statements, .. }, holes, slots, checks, operations, ..
    } = lowering;
    let template = format!("{header}) const {{\n{storage}{statements}}}");
    let rust = quote_at!(block.brace_token.span.close() => __k::Checked::Ok(#body));
    Ok(Lowered { rust, template, holes, slots, checks, operations })
}

impl Lowering<'_> {
    fn emit(&mut self, statement: impl AsRef<str>) {
        self.frame.statements += &format!("{}{}\n", "  ".repeat(self.depth), statement.as_ref());
    }

    /// Emits `opening { … }`, whose variables end with it.
    fn scoped<R>(
        &mut self,
        opening: &str,
        inside: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        self.emit(format!("{opening}{{"));
        let outer = self.variables.len();
        self.depth += 1;
        let result = inside(self);
        self.depth -= 1;
        self.variables.truncate(outer);
        self.emit("}");
        result
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}_{}", self.names)
    }

    /// Evaluates C++ now, and returns the name of the result.
    fn temporary(&mut self, value: impl AsRef<str>) -> String {
        let name = self.fresh("t");
        self.emit(format!("auto {name} = {};", value.as_ref()));
        name
    }

    /// Finds a container now, as Rust does before it evaluates an index or an argument. Returns the
    /// C++ for it.
    fn hold(&mut self, place: &str) -> String {
        format!("container({})", self.temporary(format!("held(container({place}))")))
    }

    /// Brings a variable into scope, and returns its C++ name.
    fn declare(&mut self, name: &Ident, is_function: bool) -> String {
        let device = self.fresh(&format!("v_{}", ascii(name)));
        self.variables.push(Variable { name: name.clone(), device: device.clone(), is_function });
        device
    }

    /// The variable that an expression names, if it does.
    fn variable(&mut self, expression: &Expr) -> Option<&Variable> {
        let Expr::Path(named) = bare(expression) else { return None };
        let name = named.path.get_ident().filter(|_| named.qself.is_none())?;
        let is_candidate = |variable: &&Variable| ascii(&variable.name) == ascii(name);
        let candidates: Vec<_> = self.variables.iter().filter(is_candidate).collect();
        let (innermost, hidden) = candidates.split_last()?;
        if !hidden.is_empty() {
            // Inside `macro_rules!` Rust may see past a variable of the same spelling, and we
            // cannot.
            let hidden = hidden.iter().map(|variable| &variable.name);
            let inner = &innermost.name;
            self.checks.extend(quote_at!(name => {
                #(let #hidden = __k::Hidden;)*
                let #inner = __k::Innermost;
                __k::is_innermost(#name);
            }));
        }
        Some(innermost)
    }

    /// Returns the C++ that stands for `text`, a Rust expression of type `String`.
    fn hole(&mut self, text: TokenStream) -> String {
        self.holes.push(text);
        format!("${}$", self.holes.len() - 1)
    }

    fn type_name(&mut self, of_type: &syn::Type) -> String {
        let source = private("source");
        self.hole(quote_at!(of_type => __k::type_name::<#of_type>(#source)))
    }

    fn slot(&mut self, at: &impl Spanned) -> Ident {
        let mut slot = private(&format!("slot_{}", self.slots.len()));
        slot.set_span(crate::names::span_at(at));
        self.slots.push(slot.clone());
        slot
    }

    /// The C++ for the type of a slot.
    fn slot_type(&mut self, slot: &Ident) -> String {
        let source = private("source");
        self.hole(quote_at!(slot => __k::slot_type(#slot, #source)))
    }

    /// An expression that gives its type to a slot.
    fn tied(&self, slot: &Ident, rust: TokenStream) -> TokenStream {
        match self.pass {
            Pass::Host => rust,
            Pass::Probe => quote_at!(slot => __k::tie(#slot, #rust)),
        }
    }

    /// The same expression, and the C++ for its type.
    fn typed(&mut self, at: &impl Spanned, rust: TokenStream) -> (TokenStream, String) {
        let slot = self.slot(at);
        (self.tied(&slot, rust), self.slot_type(&slot))
    }

    /// Statements that the host's copy can do without.
    fn in_probe(&self, statements: TokenStream) -> TokenStream {
        if self.pass == Pass::Probe { statements } else { TokenStream::new() }
    }

    /// Leaves the function if the C++ so far, or the `Checked` expression `rust`, has a fault,
    /// which it blames on `culprit`. Returns the expression's value.
    fn checked(&mut self, culprit: &impl ToTokens, rust: TokenStream) -> TokenStream {
        let site = site_of(culprit);
        let source = private("source");
        self.leave_on_fault(culprit, quote!(#source.check(#site)), rust)
    }

    /// The same after a call of the function in the slot `callee`, which the device checks only if
    /// that can fault.
    fn checked_call(&mut self, call: &ExprCall, callee: &Ident, rust: TokenStream) -> TokenStream {
        let site = site_of(call);
        let source = private("source");
        self.leave_on_fault(
            call,
            quote_at!(callee => __k::check_call(#callee, #site, #source)),
            rust,
        )
    }

    fn leave_on_fault(
        &mut self,
        culprit: &impl ToTokens,
        check: TokenStream,
        rust: TokenStream,
    ) -> TokenStream {
        let statement = self.hole(check);
        let site = site_of(culprit);
        self.emit(statement);
        quote_at!(culprit => __k::blame(#rust, &#site)?)
    }

    fn count_operation(&mut self) {
        self.operations = self.operations.map(|count| count + 1);
    }
}
