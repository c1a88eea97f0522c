//! Blocks, branches and loops.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{
    Block, Expr, ExprBreak, ExprForLoop, ExprIf, ExprMatch, Label, Lifetime, Macro, RangeLimits,
    Result, Stmt, Token,
};

use super::operator::assigns;
use super::{Both, Lowering, bare};
use crate::{quote_at, refuse};

/// Where an expression's value goes.
#[derive(Clone)]
pub(super) enum Destination {
    Nowhere,
    Variable(String),
    Return,
}

/// A loop or a labelled block, which jumps can leave.
pub(super) struct Target {
    label: Option<Lifetime>,
    is_loop: bool,
    destination: Destination,
    /// The C++ labels at its end and at the end of its body, once a jump needs them.
    done: Option<String>,
    next: Option<String>,
}

/// Whether C++ has this only as a statement.
pub(super) fn is_statement(expression: &Expr) -> bool {
    match expression {
        Expr::Binary(binary) => assigns(binary.op),
        Expr::Assign(_) | Expr::Macro(_) => true,
        Expr::Block(_) | Expr::Unsafe(_) | Expr::If(_) | Expr::Match(_) => true,
        Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => true,
        Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => true,
        _ => false,
    }
}

impl Lowering<'_> {
    /// Evaluates an expression and sends its value on. The Rust may need parentheses as an operand.
    pub(super) fn deliver(&mut self, expression: &Expr, to: &Destination) -> Result<TokenStream> {
        match bare(expression) {
            Expr::Assign(assignment) => self.assign(assignment),
            Expr::Binary(binary) if assigns(binary.op) => self.update(binary),
            Expr::Macro(call) => self.assertion(&call.mac),
            Expr::If(branch) => self.branch(branch, to),
            Expr::Match(choice) => self.choice(choice, to),
            Expr::Unsafe(block) => {
                let keyword = block.unsafe_token;
                let block = self.scoped("", |this| this.block(&block.block, to))?;
                Ok(quote!(#keyword #block))
            }
            Expr::Block(syn::ExprBlock { label: None, block, .. }) => {
                self.scoped("", |this| this.block(block, to))
            }
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                let block = self.target(label, false, to, |this| {
                    this.scoped("", |this| this.block(block, to))
                })?;
                Ok(quote!(#label #block))
            }
            Expr::Loop(syn::ExprLoop { label, loop_token, body, .. }) => {
                let body = self
                    .open_ended_loop(label, to, |this| this.block(body, &Destination::Nowhere))?;
                Ok(quote!(#label #loop_token #body))
            }
            Expr::While(syn::ExprWhile { label, while_token, cond, body, .. }) => self
                .open_ended_loop(label, to, |this| {
                    let Both { rust: condition, device } = this.value(cond)?;
                    this.emit(format!("if (!{device}) break;"));
                    let body = this.block(body, &Destination::Nowhere)?;
                    Ok(quote!(#label #while_token #condition #body))
                }),
            Expr::ForLoop(each) => self.for_loop(each, to),
            Expr::Break(jump) => self.leave(jump),
            Expr::Continue(jump) => {
                let position = self.find(jump, &jump.label)?;
                let fresh = self.fresh("next");
                let label = self.frame.targets[position].next.get_or_insert(fresh).clone();
                self.emit(format!("goto {label};"));
                Ok(quote!(#jump))
            }
            Expr::Return(jump) => {
                let value =
                    jump.expr.as_ref().map(|value| self.deliver(value, &Destination::Return));
                let keyword = jump.return_token;
                let value = value.transpose()?.unwrap_or(quote!(()));
                self.emit("return {};");
                Ok(quote_at!(jump => #keyword __k::Checked::Ok(#value)))
            }
            other => {
                let Both { rust, device } = self.value(other)?;
                match to {
                    Destination::Nowhere => {}
                    Destination::Variable(name) => self.emit(format!("{name} = {device};")),
                    Destination::Return => self.emit(format!("return {device};")),
                }
                Ok(rust)
            }
        }
    }

    /// A block's statements, in the current C++ scope.
    pub(super) fn block(&mut self, block: &Block, to: &Destination) -> Result<TokenStream> {
        let mut statements = TokenStream::new();
        for (position, statement) in block.stmts.iter().enumerate() {
            statements.extend(match statement {
                Stmt::Local(local) => self.local(local)?,
                Stmt::Expr(last, None) if position + 1 == block.stmts.len() => self.deliver(last, to)?,
                Stmt::Expr(expression, _) => {
                    let rust = self.deliver(expression, &Destination::Nowhere)?;
                    quote_at!(expression => #rust;)
                }
                Stmt::Macro(call) => {
                    let rust = self.assertion(&call.mac)?;
                    quote!(#rust;)
                }
                Stmt::Item(item) => refuse!(
                    item,
                    "move this out of the kernel; only `const` and `use` may stand in its outermost block"
                ),
            });
        }
        Ok(quote_at!(block.brace_token.span.join() => { #statements }))
    }

    fn assertion(&mut self, call: &Macro) -> Result<TokenStream> {
        if !call.path.is_ident("assert") {
            refuse!(
                &call.path,
                "a kernel cannot see into macros; write the code out, stop with `assert!(condition)`, or \
                 store values to print on the host"
            );
        }
        let parts = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(call.tokens.clone())?;
        let (Some(condition), None | Some(Expr::Lit(_)), None) =
            (parts.first(), parts.get(1), parts.get(2))
        else {
            refuse!(call, "write `assert!(condition)`, with at most a literal message");
        };
        let Both { rust, device } = self.value(condition)?;
        self.emit(format!("context.require({device}, ASSERTION);"));
        Ok(self.checked(call, quote_at!(call => __k::assert(#rust))))
    }

    fn branch(&mut self, branch: &ExprIf, to: &Destination) -> Result<TokenStream> {
        let Both { rust: condition, device } = self.value(&branch.cond)?;
        let keyword = branch.if_token;
        let then =
            self.scoped(&format!("if ({device}) "), |this| this.block(&branch.then_branch, to))?;
        let Some((otherwise, rest)) = &branch.else_branch else {
            return Ok(quote!(#keyword #condition #then));
        };
        let rest = self.scoped("else ", |this| this.deliver(rest, to))?;
        Ok(quote!(#keyword #condition #then #otherwise #rest))
    }

    fn choice(&mut self, choice: &ExprMatch, to: &Destination) -> Result<TokenStream> {
        let Both { rust, device: value } = self.value(&choice.expr)?;
        let slot = self.slot(&choice.expr);
        let (subject, done) =
            (self.tied(&slot, quote_at!(choice.expr => __k::matchable(#rust))), self.fresh("done"));
        let mut arms = TokenStream::new();
        self.scoped("", |this| {
            for arm in &choice.arms {
                let mut bound = Vec::new();
                let Both { rust: pattern, device } =
                    this.test(&arm.pat, (&slot, &value), &mut bound)?;
                // Rust tries a guard once for each alternative that matches.
                let opening = match arm.guard {
                    Some(_) => format!("for (int tries = {device}; tries > 0; --tries) "),
                    None => format!("if ({device}) "),
                };
                arms.extend(this.scoped(&opening, |this| {
                    bound.dedup();
                    for name in &bound {
                        let variable = this.declare(name, false);
                        this.emit(format!("auto {variable} = {value};"));
                    }
                    let guard =
                        arm.guard.as_ref().map(|(_, guard)| this.value(guard)).transpose()?;
                    let opening = guard
                        .as_ref()
                        .map_or(String::new(), |guard| format!("if ({}) ", guard.device));
                    let body = this.scoped(&opening, |this| {
                        this.deliver(&arm.body, to).inspect(|_| this.emit(format!("goto {done};")))
                    })?;
                    let guard = guard.iter().map(|guard| &guard.rust);
                    Ok(quote!(#pattern #(if #guard)* => #body,))
                })?);
            }
            this.emit(format!("{done}:;"));
            Ok(())
        })?;
        let keyword = choice.match_token;
        Ok(quote_at!(choice => #keyword #subject { #arms }))
    }

    /// Lowers something that `break` can leave.
    fn target(
        &mut self,
        label: &Option<Label>,
        is_loop: bool,
        to: &Destination,
        inside: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        let label = label.as_ref().map(|label| label.name.clone());
        // Inside `macro_rules!` Rust may see past a label of the same spelling, and we cannot.
        if label.is_some() && self.frame.targets.iter().any(|outer| outer.label == label) {
            refuse!(
                label,
                "a loop or a block around this one has the same label; rename one of them"
            );
        }
        self.frame.targets.push(Target {
            label,
            is_loop,
            destination: to.clone(),
            done: None,
            next: None,
        });
        let rust = inside(self)?;
        if let Some(done) = self.frame.targets.pop().and_then(|target| target.done) {
            self.emit(format!("{done}:;"));
        }
        Ok(rust)
    }

    /// A `loop` or a `while`. C++ may delete a loop that has no side effect, and still assume its
    /// exit condition afterwards. That would remove bounds checks which Rust never gets as far as
    /// failing.
    fn open_ended_loop(
        &mut self,
        label: &Option<Label>,
        to: &Destination,
        body: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        self.repeat(label, "for (;;) ", to, |this| {
            this.emit("MAY_LOOP_FOREVER;");
            body(this)
        })
    }

    fn repeat(
        &mut self,
        label: &Option<Label>,
        opening: &str,
        to: &Destination,
        body: impl FnOnce(&mut Self) -> Result<TokenStream>,
    ) -> Result<TokenStream> {
        self.operations = None;
        self.target(label, true, to, |this| {
            this.scoped(opening, |this| {
                let rust = this.scoped("", body)?;
                if let Some(next) = this.frame.targets.last().and_then(|target| target.next.clone())
                {
                    this.emit(format!("{next}:;"));
                }
                Ok(rust)
            })
        })
    }

    /// The position of the target that a jump means.
    fn find(&self, jump: &impl quote::ToTokens, label: &Option<Lifetime>) -> Result<usize> {
        let is_meant =
            |target: &Target| if label.is_some() { target.label == *label } else { target.is_loop };
        match self.frame.targets.iter().rposition(is_meant) {
            Some(position) => Ok(position),
            None => {
                refuse!(jump, "there is no such loop around this; leave a closure with `return`")
            }
        }
    }

    fn leave(&mut self, jump: &ExprBreak) -> Result<TokenStream> {
        let position = self.find(jump, &jump.label)?;
        let to = self.frame.targets[position].destination.clone();
        let value =
            jump.expr.as_ref().map(|value| self.deliver(value, &to)).transpose()?.into_iter();
        let fresh = self.fresh("done");
        let done = self.frame.targets[position].done.get_or_insert(fresh).clone();
        self.emit(format!("goto {done};"));
        let (keyword, label) = (jump.break_token, &jump.label);
        Ok(quote_at!(jump => #keyword #label #((#value))*))
    }

    fn for_loop(&mut self, each: &ExprForLoop, to: &Destination) -> Result<TokenStream> {
        let ExprForLoop { label, for_token, pat, body, .. } = each;
        let Both { rust: steps, device } = self.steps(&each.expr)?;
        let opening = format!("for (; {device}.has_more(); {device}.advance()) ");
        let body = self.repeat(label, &opening, to, |this| {
            this.bind(pat, &format!("{device}.current"))?;
            this.block(body, &Destination::Nowhere)
        })?;
        Ok(quote_at!(each => #label #for_token #pat in #steps #body))
    }

    /// What a `for` loop runs over.
    fn steps(&mut self, expression: &Expr) -> Result<Both> {
        match bare(expression) {
            Expr::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. }) => {
                let (start, end) = (self.value(start)?, self.value(end)?);
                let first = start.rust;
                let last = end.rust;
                let (rust, name) = match limits {
                    RangeLimits::HalfOpen(_) => {
                        (quote_at!(expression => __k::up_to(#first, #last)), "up_to")
                    }
                    RangeLimits::Closed(_) => {
                        (quote_at!(expression => __k::through(#first, #last)), "through")
                    }
                };
                Ok(Both {
                    rust,
                    device: self.temporary(format!("{name}({}, {})", start.device, end.device)),
                })
            }
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                let Both { rust, device } = self.steps(&call.receiver)?;
                let device = self.temporary(format!("reversed({device}.steps())"));
                Ok(Both { rust: quote_at!(call => __k::reversed(#rust)), device })
            }
            Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let Both { rust, device } = self.steps(&call.receiver)?;
                let step = self.value(&call.args[0])?;
                let device =
                    self.temporary(format!("stepping(context, {device}.steps(), {})", step.device));
                let step = step.rust;
                Ok(Both {
                    rust: self.checked(call, quote_at!(call => __k::stepping(#rust, #step))),
                    device,
                })
            }
            other => refuse!(
                other,
                "a kernel loops over `a..b` or `a..=b`, with `.rev()` and `.step_by(n)` if need be; for a \
                 slice, write `for k in 0..x.len()`"
            ),
        }
    }
}
