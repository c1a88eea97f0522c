//! What the names in a table's header say of its columns.

use krylith_core::{Result, bail};

use super::TableFormat;
use super::grid::Grid;

/// Names for the row and for the column of an entry.
const TRIPLET_ENDS: &[[&str; 2]] = &[
    ["row", "col"],
    ["row", "column"],
    ["rows", "cols"],
    ["rows", "columns"],
    ["irow", "jcol"],
    ["irow", "icol"],
    ["irn", "jcn"],
    ["level0", "level1"],
    ["user", "item"],
    ["user", "movie"],
];
/// Names for the two vertices of an edge.
const EDGE_ENDS: &[[&str; 2]] = &[
    ["source", "target"],
    ["source", "destination"],
    ["source", "dest"],
    ["source", "sink"],
    ["src", "dst"],
    ["src", "dest"],
    ["src", "tgt"],
    ["src", "trg"],
    ["from", "to"],
    ["origin", "destination"],
    ["sender", "receiver"],
    ["1", "2"],
    ["a", "b"],
];
/// Names that a dense table's columns may have too.
const SHORT_TRIPLET_ENDS: &[[&str; 2]] = &[["i", "j"], ["ii", "jj"], ["ia", "ja"], ["r", "c"]];
const SHORT_EDGE_ENDS: &[[&str; 2]] = &[["u", "v"], ["start", "end"]];
/// Words that may stand beside those names, as in `FromNodeId` and `row_index`.
const FILLERS: &[&str] = &["index", "idx", "ind", "number", "id", "node", "vertex"];

/// Names for the value, of which the first is preferred.
const VALUES: &[&str] =
    &["value", "weight", "values", "weights", "val", "data", "entry", "aij", "x", "v", "w"];
const PARTS: [&[&str]; 2] = [&["real", "re"], &["imag", "im", "imaginary"]];
/// Columns that only tell the rows apart.
const LABELS: &[&str] =
    &["id", "label", "name", "no", "rowid", "rownames", "rowname", "field1", "level0"];
/// Columns that give each row's place, if they stand alone.
const POSITIONS: &[&str] = &["index", "idx", "row", "i", "node", "dof", "vertex", "nodeid"];
/// Columns of an edge list that are no weight.
const ATTRIBUTES: &[&str] =
    &["time", "timestamp", "date", "year", "key", "type", "kind", "timeset"];

/// A name in lower case, with only its letters and digits, and without a unit in brackets.
fn normalised(name: &str) -> String {
    let before_unit = name.split(['(', '[']).next().unwrap_or_default();
    before_unit.chars().filter(|mark| mark.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The same without fillers. `node1` and `node_a` leave a digit or a letter, which alone would mean nothing.
fn core_of(name: &str) -> String {
    let core = FILLERS.iter().fold(name.to_owned(), |name, filler| name.replace(filler, ""));
    if core == name && matches!(name, "1" | "2" | "a" | "b") { String::new() } else { core }
}

/// Two columns that give each entry's position.
#[derive(Clone, Copy)]
pub(super) struct Ends {
    pub(super) columns: [usize; 2],
    pub(super) format: TableFormat,
    /// Whether their names could not be those of a dense table.
    is_certain: bool,
}

fn find_ends(names: &[String]) -> Option<Ends> {
    let cores: Vec<_> = names.iter().map(|name| core_of(name)).collect();
    let find = |wanted: &str| {
        (0..names.len())
            .find(|&k| names[k] == wanted || cores[k] == wanted && wanted.len() < names[k].len())
    };
    let place = |wanted: &str| find(wanted).filter(|&k| !cores[k].is_empty());
    [
        (TRIPLET_ENDS, TableFormat::Triplets, true),
        (EDGE_ENDS, TableFormat::Edges, true),
        (SHORT_TRIPLET_ENDS, TableFormat::Triplets, false),
        (SHORT_EDGE_ENDS, TableFormat::Edges, false),
    ]
    .into_iter()
    .find_map(|(pairs, format, is_certain)| {
        let columns = pairs.iter().find_map(|pair| Some([place(pair[0])?, place(pair[1])?]))?;
        Some(Ends { columns, format, is_certain })
    })
}

pub(super) fn names_two_ends<'n>(names: impl Iterator<Item = &'n str>) -> bool {
    find_ends(&names.map(normalised).collect::<Vec<_>>()).is_some()
}

/// The names in a comment above rows of this width, if it names their positions.
pub(super) fn in_comment(comment: &str, width: usize) -> Option<Vec<String>> {
    let words = comment.split([',', ';', '\t', ' ']).filter(|word| !word.is_empty());
    let mut names: Vec<_> = words.map(str::to_owned).collect();
    // A spreadsheet's header may have `#` as the name of its first column.
    if comment.starts_with([',', ';']) {
        names.insert(0, String::new());
    }
    let is_indexed = names.len() == width
        && names
            .first()
            .is_some_and(|name| name.is_empty() || POSITIONS.contains(&&*normalised(name)));
    (is_indexed || names.len() <= width && names_two_ends(names.iter().map(String::as_str)))
        .then_some(names)
}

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

/// Makes sure that an index in the first column has an empty name. Returns whether that column may be an index or data.
fn name_the_index(grid: &mut Grid) -> bool {
    let (first, width) = (&grid.columns[0], grid.first_cells.len());
    let is_short =
        !grid.has_names_in_comment && !grid.names.is_empty() && grid.names.len() + 1 == width;
    let counts_rows = grid.rows > 1 && first.counts_from().is_some();
    let are_numbered = |names: &[String]| {
        !names.is_empty() && names.iter().zip(0..).all(|(name, k)| name.parse() == Ok(k))
    };
    let is_surely_header = || {
        names_two_ends(grid.names.iter().map(String::as_str))
            || grid.names[0] == "V1"
            || are_numbered(&grid.names)
    };
    let is_printed = grid.has_indented_names && first.counts_from().is_some();
    // R leaves out the index's name, and quotes its cells.
    if is_short
        && (!first.is_numeric
            || grid.quoted_ends[0]
            || is_printed
            || counts_rows && is_surely_header())
    {
        grid.names.insert(0, String::new());
    } else if grid.names.is_empty()
        && width > 1
        && grid.quoted_ends == [true, false]
        && first.is_plain()
    {
        grid.names = vec![String::new()];
    } else if counts_rows && grid.names.len() == width && are_numbered(&grid.names[1..]) {
        grid.names[0].clear();
    } else if grid.names.is_empty() {
        // pandas writes its index with `header=False` too.
        let others_are_floats =
            width > 1 && grid.columns[1..width].iter().all(|column| column.plain_cells == 0);
        return grid.rows > 2
            && others_are_floats
            && first.is_plain()
            && first.counts_from() == Some(0);
    } else {
        // R calls an index `X` when it reads its own file.
        return counts_rows
            && grid.names.len() > 1
            && (is_short || grid.names[0] == "X" && grid.names[1] != "Y");
    }
    false
}

/// Whether its last word is `id`, as in `edge ID`, `sample_id` and `EdgeId`.
fn is_identifier(name: &str) -> bool {
    let last_word = name.rsplit(|mark: char| !mark.is_alphanumeric()).next().unwrap_or_default();
    last_word.eq_ignore_ascii_case("id")
        || name.ends_with("Id")
        || name.strip_suffix("ID").is_some_and(|rest| rest.ends_with(char::is_lowercase))
        || name == "eid"
}

impl Roles {
    /// If the header leaves out the name of an index column, this adds an empty one.
    pub(super) fn assign(grid: &mut Grid) -> Result<Self> {
        let may_have_index = name_the_index(grid);
        let names: Vec<_> = grid.names.iter().map(|name| normalised(name)).collect();
        // pandas stacks a matrix under two indices with no names.
        let is_stacked =
            matches!(&grid.names[..], [row, col, _] if row.is_empty() && col.is_empty());
        let stacked = Ends { columns: [0, 1], format: TableFormat::Triplets, is_certain: false };
        let ends = find_ends(&names).or(is_stacked.then_some(stacked)).filter(|ends| {
            ends.is_certain || ends.columns.iter().all(|&k| grid.columns[k].holds_indices())
        });
        // Two identifiers with no known names may be the ends of edges.
        let identifiers = grid.names.iter().filter(|name| is_identifier(name)).count();
        let is_named =
            |k: usize, list: &[&str]| names.get(k).is_some_and(|name| list.contains(&&**name));
        let unnamed_first =
            grid.names.iter().take_while(|name| name.is_empty() || *name == "#").count();
        let is_index = |k: usize| {
            k < unnamed_first
                || is_named(k, &[""]) && grid.rows > 1 && grid.columns[k].counts_from().is_some()
                || is_named(k, LABELS)
                || grid.names.get(k..k + 2).is_some_and(|pair| pair == ["X", "V1"])
                    && grid.columns[k].counts_from().is_some()
                || (ends.is_some() || identifiers == 1)
                    && grid.names.get(k).is_some_and(|name| is_identifier(name))
                || names.get(k).is_some_and(|name| name.starts_with("unnamed"))
                || is_named(k, POSITIONS)
                    && (grid.columns[k].holds_indices() || !grid.columns[k].is_numeric)
                || is_named(k, &["date", "time"]) && grid.ensure_numbers(&[k]).is_err()
        };
        let is_end = |k: usize| ends.is_some_and(|ends| ends.columns.contains(&k));
        // With no header, only the first column can be known for labels.
        let has_values = |k: usize| {
            let column = &grid.columns[k];
            column.is_numeric
                || is_named(k, VALUES) && ends.is_some()
                || names.is_empty() && k > 0 && !column.is_blank()
        };
        let all = || (0..grid.columns.len()).filter(|&k| has_values(k) || is_end(k));
        let mut data: Vec<_> = all().filter(|&k| is_end(k) || !is_index(k)).collect();
        if data.is_empty() && all().count() == 1 && unnamed_first == 0 {
            data.extend(all());
        }
        if data.is_empty() {
            grid.ensure_numbers(&(0..grid.columns.len()).collect::<Vec<_>>())?;
            bail!(
                Format,
                "the table has only columns of indices and labels: {}",
                grid.names.join(", ")
            );
        }
        Ok(Self {
            position: all().find(|&k| is_named(k, POSITIONS) && !data.contains(&k)),
            direction: (0..names.len()).find(|&k| {
                let column = &grid.columns[k];
                is_named(k, &["type", "direction", "edgetype"])
                    && column.undirected_rows.len() + column.directed_cells > 0
            }),
            data,
            ends,
            may_have_index,
            names,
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

    /// The columns beside the `ends` that may hold the value: the one whose name says so, or else all whose names do not deny it.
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
