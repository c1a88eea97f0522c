//! Operators.
//!
//! On the host, arithmetic is `match integer_result { Some(result) => result, None => left + right
//! }`. The first arm wraps and reports division by zero, and is chosen at compile time for
//! integers. The second serves all other numbers, and lets rustc infer exactly what it would for
//! the operator alone.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{BinOp, Expr, ExprBinary, ExprUnary, Result, UnOp};

use super::place::Access;
use super::{Both, Lowering, bare};
use crate::names::{private, span_at};
use crate::{quote_at, refuse};

/// The bytes of C++ from which arithmetic goes into a variable. That limits its nesting, and the
/// operands that are kept in registers.
const LONGEST_EXPRESSION: usize = 400;

struct Arithmetic {
    /// The function's name, in `support::operators` and in C++.
    name: &'static str,
    /// The operator, without any `=`.
    symbol: &'static str,
    assigns: bool,
}

fn arithmetic(operator: BinOp) -> Option<Arithmetic> {
    macro_rules! table {
        ($($plain:ident $assigning:ident $name:literal $symbol:literal;)*) => {
            match operator {
                $(
                    BinOp::$plain(_) => Some(Arithmetic { name: $name, symbol: $symbol, assigns: false }),
                    BinOp::$assigning(_) => Some(Arithmetic { name: $name, symbol: $symbol, assigns: true }),
                )*
                _ => None,
            }
        };
    }
    table! {
        Add AddAssign "add" "+";
        Sub SubAssign "subtract" "-";
        Mul MulAssign "multiply" "*";
        Div DivAssign "divide" "/";
        Rem RemAssign "remainder" "%";
        BitAnd BitAndAssign "both" "&";
        BitOr BitOrAssign "either" "|";
        BitXor BitXorAssign "differ" "^";
        Shl ShlAssign "shift_left" "<<";
        Shr ShrAssign "shift_right" ">>";
    }
}

pub(super) fn assigns(operator: BinOp) -> bool {
    arithmetic(operator).is_some_and(|arithmetic| arithmetic.assigns)
}

impl Lowering<'_> {
    pub(super) fn unary(&mut self, unary: &ExprUnary) -> Result<Both> {
        self.count_operation();
        let Both { rust, device } = self.value(&unary.expr)?;
        let operator = unary.op;
        let (operand, result) = (private("operand"), private("result"));
        let (rust, name) = match operator {
            UnOp::Neg(_) => {
                let negated = quote_at!(operator => (match #rust {
                    #operand => match __k::operators::negate(#operand) {
                        ::core::option::Option::Some(#result) => #result,
                        ::core::option::Option::None => #operator #operand,
                    }
                }));
                (negated, "negate")
            }
            _ => (quote_at!(operator => (#operator __k::operand(#rust))), "invert"),
        };
        Ok(Both { rust, device: self.temporary(format!("operators::{name}({device})")) })
    }

    /// `a + b - c * d …`, as a list of statements. Nested, a few hundred terms would overflow
    /// rustc's stack.
    fn chain(&mut self, last: &ExprBinary) -> Result<Both> {
        let mut links = Vec::new();
        let mut next = Some(last);
        while let Some(link) = next
            && let Some(arithmetic) = arithmetic(link.op).filter(|arithmetic| !arithmetic.assigns)
        {
            links.push((link, arithmetic));
            next = if let Expr::Binary(before) = bare(&link.left) { Some(before) } else { None };
        }
        let Both { rust: first, mut device } =
            self.value(&links.last().map_or(last, |link| link.0).left)?;
        let (left, right) = (private("left"), private("right"));
        let mut steps = TokenStream::new();
        for (link, arithmetic) in links.iter().rev() {
            self.count_operation();
            let Both { rust: operand, device: other } = self.value(&link.right)?;
            let Both { rust, device: result } = self.apply(link, arithmetic, [&device, &other])?;
            steps.extend(quote_at!(link.op => let #right = #operand; let #left = #rust;));
            device = result;
        }
        Ok(Both { rust: quote_at!(last.op => ({ let #left = #first; #steps #left })), device })
    }

    pub(super) fn binary(&mut self, binary: &ExprBinary) -> Result<Both> {
        if arithmetic(binary.op).is_some() {
            return self.chain(binary);
        }
        self.count_operation();
        let Both { rust: left, device } = self.value(&binary.left)?;
        let operator = binary.op;
        if let BinOp::And(_) | BinOp::Or(_) = operator {
            let result = self.temporary(device);
            let negation = if matches!(operator, BinOp::Or(_)) { "!" } else { "" };
            let right = self.scoped(&format!("if ({negation}{result}) "), |this| {
                let Both { rust, device } = this.value(&binary.right)?;
                this.emit(format!("{result} = {device};"));
                Ok(rust)
            })?;
            return Ok(Both {
                rust: quote_at!(operator => (#left #operator #right)),
                device: result,
            });
        }
        let Both { rust: right, device: other } = self.value(&binary.right)?;
        let rust = quote_at!(operator => (__k::operand(#left) #operator __k::operand(#right)));
        let device = match operator {
            BinOp::Ne(_) => format!("!({device} == {other})"),
            _ => format!("{device} {} {other}", quote!(#operator)),
        };
        Ok(Both { rust, device: self.temporary(device) })
    }

    /// `place += value`, and its kin. As in Rust, the value is evaluated first.
    pub(super) fn update(&mut self, binary: &ExprBinary) -> Result<TokenStream> {
        self.count_operation();
        let Some(arithmetic) = arithmetic(binary.op) else {
            refuse!(binary.op, "not an assignment")
        };
        let Both { rust: right, device: operand } = self.value(&binary.right)?;
        let Both { rust: place, device: stored } = self.place(&binary.left, Access::WRITE)?;
        let Both { rust, device } = self.apply(binary, &arithmetic, [&stored, &operand])?;
        self.emit(format!("{stored} = {device};"));
        let (target, first, second) = (private("place"), private("left"), private("right"));
        Ok(quote_at!(binary => match #right {
            #second => {
                let #target = &mut #place;
                let #first = *#target;
                *#target = #rust;
            }
        }))
    }

    /// The operation on the private variables `left` and `right`.
    fn apply(
        &mut self,
        binary: &ExprBinary,
        arithmetic: &Arithmetic,
        [a, b]: [&str; 2],
    ) -> Result<Both> {
        let name = arithmetic.name;
        let span = span_at(&binary.op);
        let at = |name: &str, operand| Ident::new(&format!("__{name}"), span_at(operand));
        let (left, right) = (at("left", &binary.left), at("right", &binary.right));
        let result = private("result");
        let function = Ident::new(name, span);
        let symbol = arithmetic.symbol.parse::<TokenStream>()?.into_iter().map(|mut token| {
            token.set_span(span);
            token
        });
        let mut integer = quote_at!(binary.op => __k::operators::#function(#left, #right));
        let can_fault = matches!(name, "divide" | "remainder");
        let context = if can_fault { "context, " } else { "" };
        let mut device = format!("operators::{name}({context}{a}, {b})");
        // A GPU's thread stalls where it first uses a value that it has loaded. So arithmetic is
        // left to the end of its expression, behind the checks and the loads of all operands.
        if can_fault || device.len() > LONGEST_EXPRESSION {
            device = self.temporary(device);
        }
        if can_fault {
            integer = self.checked(binary, integer);
        }
        let rust = quote_at!(binary.op => match #integer {
            ::core::option::Option::Some(#result) => #result,
            ::core::option::Option::None => #left #(#symbol)* #right,
        });
        Ok(Both { rust, device })
    }
}
