//! Which columns of a table hold data, and which only tell its rows apart.

use krylith_core::{Result, bail};

use super::TableFormat;
use super::grid::Grid;
use super::names::{
    ATTRIBUTES, Ends, LABELS, PARTS, POSITIONS, VALUES, find_ends, is_identifier, names_two_ends,
    normalised,
};

pub(super) struct Roles {
    /// The columns that have numbers, and are no index or label.
    pub(super) data: Vec<usize>,
    pub(super) ends: Option<Ends>,
    /// A column that gives each row's place.
    pub(super) position: Option<usize>,
    /// Gephi's column that says whether each edge is directed.
    pub(super) direction: Option<usize>,
    /// Whether the first column may be an index that the header does not name.
    pub(super) may_have_index: bool,
    names: Vec<String>,
}

/// Whether these are the names `0`, `1` and so on, which pandas gives to the columns of an array.
fn are_numbered(names: &[String]) -> bool {
    !names.is_empty() && names.iter().zip(0..).all(|(name, k)| name.parse() == Ok(k))
}

/// Whether the header has one name less than there are columns, as R writes it and pandas prints
/// it.
fn lacks_one_name(grid: &Grid) -> bool {
    !grid.has_names_in_comment
        && !grid.names.is_empty()
        && grid.names.len() + 1 == grid.first_cells.len()
}

fn counts_rows(grid: &Grid, column: usize) -> bool {
    grid.rows > 1 && grid.columns[column].counts_from().is_some()
}

/// Gives the first column an empty name if it is surely an index.
fn mark_the_index(grid: &mut Grid) {
    let first = &grid.columns[0];
    let width = grid.first_cells.len();
    if lacks_one_name(grid) {
        let is_label = !first.is_numeric || grid.quoted_ends[0];
        let is_printed = grid.has_indented_names && first.counts_from().is_some();
        // Otherwise the header may be a title that happens to have so many words.
        let has_known_names = names_two_ends(grid.names.iter().map(String::as_str))
            || grid.names[0] == "V1"
            || are_numbered(&grid.names);
        if is_label || is_printed || has_known_names && counts_rows(grid, 0) {
            grid.names.insert(0, String::new());
        }
    } else if grid.names.is_empty() {
        // R quotes its index and no number.
        if width > 1 && grid.quoted_ends == [true, false] && first.is_plain() {
            grid.names.push(String::new());
        }
    } else if grid.names.len() == width && are_numbered(&grid.names[1..]) && counts_rows(grid, 0) {
        grid.names[0].clear();
    }
}

/// Whether the first column counts the rows, and nothing shows whether it is an index or data.
fn may_have_index(grid: &Grid) -> bool {
    let first = &grid.columns[0];
    let width = grid.first_cells.len();
    match &grid.names[..] {
        // pandas writes its index with `header=False` too.
        [] if width > 1 && grid.rows > 2 => {
            let others_are_floats =
                grid.columns[1..width].iter().all(|column| column.plain_cells == 0);
            others_are_floats && first.is_plain() && first.counts_from() == Some(0)
        }
        // R calls an index `X` when it reads its own file.
        [name, next, ..] => {
            (lacks_one_name(grid) || name == "X" && next != "Y") && counts_rows(grid, 0)
        }
        _ => false,
    }
}

/// A table's header, as it bears on each column.
struct Headings<'g> {
    grid: &'g Grid,
    /// The normalised names.
    names: Vec<String>,
    ends: Option<Ends>,
    /// How many of the first columns have no name, or the name `#`.
    unnamed_first: usize,
    /// Whether a name such as `sample_id` marks an index. Two such names may instead be the ends of
    /// edges.
    drops_identifiers: bool,
}

impl<'g> Headings<'g> {
    fn of(grid: &'g Grid) -> Self {
        let names: Vec<_> = grid.names.iter().map(|name| normalised(name)).collect();
        // pandas stacks a matrix under two indices with no names.
        let is_stacked =
            matches!(&grid.names[..], [row, col, _] if row.is_empty() && col.is_empty());
        let stacked = Ends { columns: [0, 1], format: TableFormat::Triplets, is_certain: false };
        let ends = find_ends(&names).or(is_stacked.then_some(stacked)).filter(|ends| {
            ends.is_certain || ends.columns.iter().all(|&k| grid.columns[k].holds_indices())
        });
        let unnamed_first =
            grid.names.iter().take_while(|name| name.is_empty() || *name == "#").count();
        let identifiers = grid.names.iter().filter(|name| is_identifier(name)).count();
        Self {
            grid,
            names,
            ends,
            unnamed_first,
            drops_identifiers: ends.is_some() || identifiers == 1,
        }
    }

    fn is_named(&self, column: usize, list: &[&str]) -> bool {
        self.names.get(column).is_some_and(|name| list.contains(&&**name))
    }

    fn is_end(&self, column: usize) -> bool {
        self.ends.is_some_and(|ends| ends.columns.contains(&column))
    }

    /// Whether a column should hold numbers. With no header, only the first may hold labels.
    fn expects_numbers(&self, k: usize) -> bool {
        let column = &self.grid.columns[k];
        let is_value = self.ends.is_some() && self.is_named(k, VALUES);
        let is_unlabelled = self.names.is_empty() && k > 0 && !column.is_blank();
        column.is_numeric || self.is_end(k) || is_value || is_unlabelled
    }

    fn is_index(&self, k: usize) -> bool {
        let (Some(name), column) = (self.names.get(k), &self.grid.columns[k]) else { return false };
        // pandas and R make up these names for an index when they read their own files.
        let is_made_up = name.is_empty()
            || name.starts_with("unnamed")
            || self.grid.names.get(k..k + 2).is_some_and(|pair| pair == ["X", "V1"]);
        let is_first =
            k < self.unnamed_first || k == self.unnamed_first && name.starts_with("unnamed");
        let is_label = self.is_named(k, LABELS)
            || self.drops_identifiers && is_identifier(&self.grid.names[k]);
        let is_position = self.is_named(k, POSITIONS) && column.holds_indices();
        let is_date = self.is_named(k, &["date", "time"]) && column.fault.is_some();
        is_first || is_label || is_position || is_date || is_made_up && counts_rows(self.grid, k)
    }

    fn gives_directions(&self, k: usize) -> bool {
        let column = &self.grid.columns[k];
        self.is_named(k, &["type", "direction", "edgetype"])
            && column.undirected_rows.len() + column.directed_cells > 0
    }
}

impl Roles {
    /// If the header leaves out the name of an index column, this adds an empty one.
    pub(super) fn assign(grid: &mut Grid) -> Result<Self> {
        mark_the_index(grid);
        let headings = Headings::of(grid);
        let numeric: Vec<_> =
            (0..grid.columns.len()).filter(|&k| headings.expects_numbers(k)).collect();
        let is_only = numeric.len() == 1 && headings.unnamed_first == 0;
        let is_data = |&k: &usize| is_only || headings.is_end(k) || !headings.is_index(k);
        let (data, indices): (Vec<_>, Vec<_>) = numeric.into_iter().partition(is_data);
        if data.is_empty() {
            grid.ensure_numbers(&(0..grid.columns.len()).collect::<Vec<_>>())?;
            bail!(
                Format,
                "the table has only columns of indices and labels: {}",
                grid.names.join(", ")
            );
        }
        Ok(Self {
            data,
            ends: headings.ends,
            position: indices.into_iter().find(|&k| headings.is_named(k, POSITIONS)),
            direction: (0..grid.columns.len()).find(|&k| headings.gives_directions(k)),
            may_have_index: may_have_index(grid),
            names: headings.names,
        })
    }

    fn named(&self, name: &str, among: &[usize]) -> Option<usize> {
        among.iter().copied().find(|&k| self.names.get(k).is_some_and(|own| own == name))
    }

    /// The columns of the real and the imaginary parts, if the header names both.
    pub(super) fn parts(&self, among: &[usize]) -> Option<[usize; 2]> {
        let [re, im] = PARTS.map(|names| names.iter().find_map(|name| self.named(name, among)));
        Some([re?, im?])
    }

    /// The columns beside the `ends` that may hold the value: the one whose name says so, or else
    /// all whose names do not deny it.
    pub(super) fn values(&self, ends: [usize; 2]) -> Vec<usize> {
        let mut others: Vec<_> = self.data.iter().copied().filter(|k| !ends.contains(k)).collect();
        if let Some(value) = VALUES.iter().find_map(|name| self.named(name, &others)) {
            let name = &self.names[value];
            others.retain(|&k| self.names.get(k) == Some(name));
        }
        others.retain(|&k| !self.names.get(k).is_some_and(|name| ATTRIBUTES.contains(&&**name)));
        others
    }
}
