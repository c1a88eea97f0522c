//! Putting device source together, from the macros' templates and the types that rustc inferred.

#![allow(missing_docs, missing_debug_implementations, reason = "only the macros name these")]

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use super::fault::Site;
use super::function::{Definition, Function};
use super::value::{Field, Local, Value};

/// Gives a function's `operator()` in C++, after defining all that it uses.
pub type Translation = unsafe fn(&mut Source) -> String;

/// Spells a type in C++, after defining it.
pub(crate) type Spelling = fn(&mut Source) -> String;

/// A field's name and type.
type Member = (&'static str, Spelling);

/// Definitions in C++, each once and after those that it uses.
///
/// What is generic here is compiled again for each of a user's kernels and types, so it only passes
/// on what tells them apart.
#[derive(Default)]
pub struct Source {
    pub(crate) text: String,
    pub(crate) sites: Vec<Site>,
    /// Of the structs and functions so far. One that is still being defined has none.
    names: HashMap<TypeId, Option<String>>,
    /// The functions that check for a fault, and whether the one being defined does so far.
    fallible: HashSet<TypeId>,
    has_check: bool,
}

impl Source {
    /// The statement that returns if there is a fault, and blames `site`. Sites count from 1.
    pub fn check(&mut self, site: Site) -> String {
        self.sites.push(site);
        self.has_check = true;
        format!("if (context.failed({})) return {{}};", self.sites.len())
    }

    /// Defines a struct for `key` unless there is one, and returns its name.
    fn define(
        &mut self,
        key: TypeId,
        symbol: &str,
        members: impl FnOnce(&mut Self) -> String,
    ) -> String {
        match self.names.get(&key) {
            Some(Some(name)) => return name.clone(),
            Some(None) => {
                self.text += &format!(
                    "#error \"{symbol} calls itself through another function, and a GPU cannot recurse; write a loop\"\n"
                );
                return symbol.into();
            }
            None => {}
        }
        let name = format!("{symbol}_{}", self.names.len());
        self.names.insert(key, None);
        let members = members(self);
        self.text += &format!("struct {name} {{\n{members}\n}};\n");
        self.names.insert(key, Some(name.clone()));
        name
    }

    pub fn structure<T: 'static>(&mut self, symbol: &str, fields: &[Member]) -> String {
        self.structure_of((TypeId::of::<T>(), size_of::<T>()), symbol, fields)
    }

    fn structure_of(
        &mut self,
        (key, size): (TypeId, usize),
        symbol: &str,
        fields: &[Member],
    ) -> String {
        let is_new = !self.names.contains_key(&key);
        let name = self.define(key, &format!("Struct_{symbol}"), |source| {
            fields.iter().map(|(name, of_type)| format!("  {} {name};", of_type(source))).collect()
        });
        if is_new {
            self.assert_size(&name, size);
        }
        name
    }

    pub(crate) fn assert_size(&mut self, name: &str, size: usize) {
        self.text += &format!("static_assert(sizeof({name}) == {size}, \"as in Rust\");\n");
    }

    /// `T{a, b, …}`.
    pub fn aggregate<T: Local>(&mut self, parts: &[String]) -> String {
        self.aggregate_of(T::device_type, parts)
    }

    fn aggregate_of(&mut self, of_type: Spelling, parts: &[String]) -> String {
        format!("{}{{{}}}", of_type(self), parts.join(", "))
    }

    /// `name<A, B, …>`.
    pub(crate) fn template(&mut self, name: &str, arguments: &[Spelling]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|of_type| of_type(self)).collect();
        format!("{name}<{}>", arguments.join(", "))
    }

    pub(crate) fn function(&mut self, key: TypeId, symbol: &str, translate: Translation) -> String {
        self.define(key, &format!("fn_{symbol}"), |source| {
            let of_caller = std::mem::take(&mut source.has_check);
            // SAFETY: a translation only makes text. It is `unsafe` when the function that it
            // stands for is.
            let definition = unsafe { translate(source) };
            if std::mem::replace(&mut source.has_check, of_caller) {
                source.fallible.insert(key);
            }
            format!("DEVICE {definition}")
        })
    }

    fn check_if_fallible(&mut self, function: TypeId, site: Site) -> String {
        if self.fallible.contains(&function) { self.check(site) } else { String::new() }
    }
}

/// Stands for the type of one expression. It is covariant, so one that outlives the probe fits any
/// reference inside.
pub struct Slot<T>(PhantomData<fn() -> T>);

impl<T> Slot<T> {
    #[expect(clippy::new_without_default, reason = "only the macros make one")]
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

pub fn tie<T>(_: Slot<T>, value: T) -> T {
    value
}

pub fn tie_variable<T>(_: Slot<T>, _: &T) {}

pub fn type_name<T: Local>(source: &mut Source) -> String {
    T::device_type(source)
}

pub fn field_type<T: Field>(source: &mut Source) -> String {
    T::device_type(source)
}

pub fn slot_type<T: Local>(_: Slot<T>, source: &mut Source) -> String {
    T::device_type(source)
}

pub fn constant<T: Value>(_: Slot<T>, value: T, source: &mut Source) -> String {
    T::device_literal(value, source)
}

pub fn function_name<F: Function<Signature>, Signature>(_: Slot<F>, source: &mut Source) -> String {
    source.function(TypeId::of::<F::Definition>(), F::Definition::SYMBOL, F::Definition::DEVICE)
}

/// What follows a call of the function, once that is defined. Needless checks would take most of a
/// GPU compiler's time.
pub fn check_call<F: Function<Signature>, Signature>(
    _: Slot<F>,
    site: Site,
    source: &mut Source,
) -> String {
    source.check_if_fallible(TypeId::of::<F::Definition>(), site)
}

/// Replaces each `$k$` by hole `k`.
pub fn fill(template: &str, holes: &[String]) -> String {
    let piece = |(position, piece): (usize, &'_ str)| match piece.parse::<usize>() {
        Ok(hole) if position % 2 == 1 => holes[hole].clone(),
        _ => piece.to_owned(),
    };
    template.split('$').enumerate().map(piece).collect()
}

/// # Safety
///
/// The caller's own device source must be sound, and mean what its Rust body does.
pub unsafe fn vouch_for_source() {}
