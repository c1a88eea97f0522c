//! What the comments at the top of a table declare, in the forms of Octave, KONECT, R and SNAP.

use krylith_core::algorithm::alloc;
use krylith_core::{Result, bail};

use super::TableFormat;
use super::records::is_comment;

const PROSE: &str = "the comments";

/// Which positions an edge fills.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Direction {
    #[default]
    Directed,
    /// An edge that is listed in both directions is one edge.
    Undirected,
    /// Each line is an edge of its own, in either direction.
    Multigraph,
}

#[derive(Default)]
pub(super) struct Declared {
    /// Whose form the comments have.
    pub(super) source: Option<&'static str>,
    pub(super) format: Option<TableFormat>,
    pub(super) base: Option<usize>,
    pub(super) direction: Direction,
    pub(super) shape: Option<(usize, usize)>,
    /// How many vertices are in use. Their numbers may be far greater.
    pub(super) vertices: Option<usize>,
    /// The least number of lines that the table must have.
    pub(super) lines: Option<usize>,
    /// Whether the one column is the diagonal of a matrix.
    pub(super) is_diagonal: bool,
    /// Whether any third column is no weight.
    pub(super) is_unweighted: bool,
}

/// The comments above a table's numbers, without their marks. A title may stand among them, and a
/// spreadsheet may have quoted them.
pub(super) fn above_numbers(text: &str) -> Result<Vec<String>> {
    const MOST_TITLES: usize = 100;
    let mut comments = Vec::new();
    let mut titles = 0;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let unquoted = line.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let line = unquoted.filter(|inner| !inner.contains('"')).unwrap_or(line);
        if is_comment(line) {
            alloc::reserve(&mut comments, 1)?;
            comments.push(line[1..].to_owned());
        } else if line.starts_with(|first: char| first.is_ascii_digit() || "+-.(".contains(first))
            || titles == MOST_TITLES
        {
            break;
        } else {
            titles += 1;
        }
    }
    Ok(comments)
}

/// The number of the first line that is neither blank nor a comment, and the text from there.
pub(super) fn skip(text: &str) -> (usize, &str) {
    let skipped =
        text.split_inclusive('\n').take_while(|line| is_comment(line) || line.trim().is_empty());
    skipped.fold((1, text), |(number, rest), line| (number + 1, &rest[line.len()..]))
}

/// Refuses one of Octave's files that has more than one variable.
pub(super) fn ensure_one_variable(text: &str) -> Result<()> {
    match text.lines().filter_map(|line| line.strip_prefix("# name: ")).nth(1) {
        Some(name) => bail!(
            Format,
            "Octave has saved a second variable here, {name:?}; save each to a file of its own"
        ),
        None => Ok(()),
    }
}

impl Declared {
    pub(super) fn by(comments: &[String], first_line: &str) -> Result<Self> {
        Ok(Self::by_octave(comments)?
            .or_else(|| Self::by_konect(comments))
            .or_else(|| Self::by_r(first_line))
            .or_else(|| Self::by_snap(comments))
            .unwrap_or_default())
    }

    pub(super) fn is_octave(&self) -> bool {
        self.source == Some("Octave")
    }

    pub(super) fn is_prose(&self) -> bool {
        self.source == Some(PROSE)
    }

    /// R prints the triplets of a matrix under a title such as
    /// `3 x 2 sparse Matrix of class "dgCMatrix", with 4 entries`.
    fn by_r(title: &str) -> Option<Self> {
        let words: Vec<_> = title.split_whitespace().take(12).collect();
        let [rows, "x", cols, "sparse", "Matrix", "of", "class", class, "with", entries, _] =
            words[..]
        else {
            return None;
        };
        Some(Self {
            source: Some("R"),
            format: Some(TableFormat::Triplets),
            base: Some(1),
            direction: if class.get(2..3) == Some("s") {
                Direction::Undirected
            } else {
                Direction::Directed
            },
            shape: Some((rows.parse().ok()?, cols.parse().ok()?)),
            lines: entries.parse().ok(),
            ..Self::default()
        })
    }

    fn by_octave(comments: &[String]) -> Result<Option<Self>> {
        let value = |key: &str| {
            comments.iter().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(": "))
        };
        let count = |key: &str| value(key)?.trim().parse::<usize>().ok();
        let (Some(name), Some(kind)) = (value("name"), value("type")) else { return Ok(None) };
        let shape = count("rows").zip(count("columns"));
        let words = kind
            .split(' ')
            .filter(|word| !matches!(*word, "global" | "float" | "complex" | "bool"));
        let declared = Self {
            source: Some("Octave"),
            format: Some(TableFormat::Dense),
            shape,
            ..Self::default()
        };
        let triplets = Self { format: Some(TableFormat::Triplets), base: Some(1), ..declared };
        Ok(Some(match (&words.collect::<Vec<_>>()[..], shape) {
            (["matrix"], Some(_)) => declared,
            (["scalar"] | [], None) => Self { shape: Some((1, 1)), ..declared },
            (["sparse", "matrix"], Some(_)) => Self { lines: count("nnz"), ..triplets },
            (["diagonal", "matrix"], Some((rows, cols))) => {
                Self { lines: Some(rows.min(cols)), is_diagonal: true, ..triplets }
            }
            _ if ["matrix", "range", "struct", "cell", "string"]
                .iter()
                .any(|word| kind.contains(word)) =>
            {
                bail!(
                    Format,
                    "Octave's variable {name:?} is a {kind:?}, which cannot be read; save sparse(double(A)) alone"
                )
            }
            _ => return Ok(None),
        }))
    }

    /// The first line has the kinds of the graph and of its weights. The second may have the
    /// numbers of edges, of sources and of targets.
    fn by_konect(comments: &[String]) -> Option<Self> {
        let first = comments.first()?.to_ascii_lowercase();
        let mut words = first.split_whitespace();
        let kind = words.next().filter(|kind| matches!(*kind, "sym" | "asym" | "bip"))?;
        let weights = words.next()?;
        let allows_repeats =
            weights.starts_with("multi") || matches!(weights, "positive" | "dynamic");
        let counts = comments.get(1).and_then(|line| {
            line.split_whitespace().map(|count| count.parse().ok()).collect::<Option<Vec<usize>>>()
        });
        let (lines, shape) = match counts.as_deref() {
            Some(&[edges, rows, cols]) => (Some(edges), Some((rows, cols))),
            _ => (None, None),
        };
        Some(Self {
            source: Some("KONECT"),
            format: Some(if kind == "bip" { TableFormat::Triplets } else { TableFormat::Edges }),
            base: Some(1),
            direction: match kind {
                "sym" if allows_repeats => Direction::Multigraph,
                "sym" => Direction::Undirected,
                _ => Direction::Directed,
            },
            shape,
            lines,
            is_unweighted: weights == "unweighted",
            ..Self::default()
        })
    }

    /// SNAP's comments are prose, with a line such as `Nodes: 4 Edges: 3`. Other edge lists use the
    /// same words.
    fn by_snap(comments: &[String]) -> Option<Self> {
        let text = comments.join("\n").to_ascii_lowercase();
        let words = || text.split(|mark: char| !mark.is_alphanumeric());
        let count = |key: &str| {
            text.split_once(key)?
                .1
                .split_whitespace()
                .next()?
                .trim_end_matches([',', ';'])
                .parse::<usize>()
                .ok()
        };
        let vertices = count("nodes:");
        let direction = words().find(|word| matches!(*word, "directed" | "undirected"));
        let speaks_of_edges = ["edges:", "edge list", "edgelist", "list of edges", "fromnodeid"]
            .iter()
            .any(|words| text.contains(words))
            || text.trim() == "edges";
        let is_edge_list =
            (direction.is_some() || speaks_of_edges) && !words().any(|word| word == "matrix");
        is_edge_list.then(|| Self {
            source: Some(PROSE),
            format: Some(TableFormat::Edges),
            direction: if direction == Some("undirected") {
                Direction::Undirected
            } else {
                Direction::Directed
            },
            vertices,
            // Some files count both directions of an edge that they list once.
            lines: count("edges:").filter(|_| vertices.is_some()).map(|edges| {
                if direction == Some("undirected") { edges } else { edges.div_ceil(2) }
            }),
            ..Self::default()
        })
    }
}
