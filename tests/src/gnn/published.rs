//! The cases in the data folder's `graph-ops`, which come from torch_scatter, torch_spline_conv and
//! GraphBolt.

use std::path::Path;

use krylith::Element;
use krylith::gnn::{
    self, Basis, ControlPoints, Extreme, Fanout, GraphTypes, Groups, LayerDependence,
    NeighbourGraph, Neighbours, Query, Reduce, Reducible, Sampler, Spline, SplineConvolution,
    SplineWeights, Variance,
};
use krylith::prelude::*;
use serde_json::{Value, json};

use super::{Cube, Listed, cube, matrix};
use crate::{Subject, say_skipped};

/// What the files' arrays hold.
trait Stored: Element {
    fn read(value: &Value) -> Self;
    fn write(self) -> Value;
}

impl Stored for f64 {
    fn read(value: &Value) -> Self {
        value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap())
    }

    fn write(self) -> Value {
        if self.is_finite() { self.into() } else { self.to_string().to_lowercase().into() }
    }
}

macro_rules! stored {
    ($($type:ty: $method:ident),*) => {$(
        impl Stored for $type {
            fn read(value: &Value) -> Self {
                value.$method().unwrap()
            }

            fn write(self) -> Value {
                self.into()
            }
        }
    )*};
}

stored!(i64: as_i64, bool: as_bool);

fn each(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().unwrap().iter()
}

fn sizes(list: &Value) -> Vec<usize> {
    each(list).map(|size| i64::read(size) as usize).collect()
}

fn data<T: Stored>(array: &Value) -> Vec<T> {
    each(&array["data"]).map(T::read).collect()
}

/// With lengths of 1 behind its own.
fn extents(array: &Value) -> [usize; 3] {
    let own = sizes(&array["shape"]);
    std::array::from_fn(|axis| own.get(axis).copied().unwrap_or(1))
}

fn written<T: Stored>(array: &impl Listed<T>) -> Value {
    json!({ "data": array.list().into_iter().map(T::write).collect::<Vec<_>>() })
}

fn shaped<T: Stored>(array: &Cube<T>) -> Value {
    json!({ "data": written(array)["data"], "shape": array.extents() })
}

/// Whether `found` has all that `expected` has.
fn agrees(found: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) if fields.contains_key("dtype") => {
            (found["shape"].is_null() || extents(found) == extents(expected))
                && agrees(&found["data"], &expected["data"])
        }
        Value::Object(fields) => fields.iter().all(|(name, field)| agrees(&found[name], field)),
        Value::Array(items) => found.as_array().is_some_and(|ours| {
            ours.len() == items.len() && ours.iter().zip(items).all(|(a, b)| agrees(a, b))
        }),
        Value::Number(_) if found.is_f64() => {
            (f64::read(found) - f64::read(expected)).abs()
                <= 1e-10 + 1e-9 * f64::read(expected).abs()
        }
        _ => found == expected,
    }
}

struct Case<'a> {
    space: &'a Subject,
    op: &'a str,
    given: &'a Value,
    graphs: &'a Value,
}

impl Case<'_> {
    fn optional<V>(
        &self,
        name: &str,
        make: impl Fn(&Self, &str) -> Result<V>,
    ) -> Result<Option<V>> {
        self.given.get(name).map(|_| make(self, name)).transpose()
    }

    fn vector_of<T: Stored>(&self, array: &Value) -> Result<Vector<Subject, T>> {
        Vector::from_vec(self.space, data(array))
    }

    fn vector<T: Stored>(&self, name: &str) -> Result<Vector<Subject, T>> {
        self.vector_of(&self.given[name])
    }

    fn matrix<T: Stored>(&self, name: &str) -> Result<Matrix<Subject, T>> {
        let [rows, cols, _] = extents(&self.given[name]);
        matrix(self.space, (rows, cols), &data(&self.given[name]))
    }

    fn cube<T: Stored>(&self, name: &str) -> Result<Cube<T>> {
        cube(self.space, extents(&self.given[name]), &data(&self.given[name]))
    }

    fn with_groups(
        &self,
        work: impl FnOnce(Groups<'_, Subject, i64>) -> Result<Value>,
    ) -> Result<Value> {
        let name = if self.op.ends_with("csr") { "indptr" } else { "index" };
        let [rank, of_source] =
            [name, "src"].map(|name| sizes(&self.given[name]["shape"]).len() as i64);
        let arrays = (self.vector::<i64>(name)?, self.cube::<i64>(name)?);
        let plane = arrays
            .1
            .subview([0..arrays.1.extents()[0], 0..arrays.1.extents()[1], 0..1])?
            .section::<2>(2, 0)?;
        macro_rules! by {
            ($kind:ident) => {
                match rank {
                    1 => Groups::$kind(&arrays.0),
                    2 => Groups::$kind(&plane),
                    _ => Groups::$kind(&arrays.1),
                }
            };
        }
        let (groups, axis) = match self.op.rsplit('_').next() {
            Some("csr") => (by!(by_offsets), rank - 1),
            Some("coo") => (by!(by_sorted_index), rank - 1),
            _ => (by!(by_index), self.given["dim"].as_i64().unwrap_or(-1).rem_euclid(of_source)),
        };
        let groups = groups.axis(axis as isize);
        work(self.given["dim_size"].as_u64().map_or(groups, |count| groups.count(count as usize)))
    }

    fn reduction(&self) -> Option<Reduce> {
        let names = [
            ("sum", Reduce::Sum),
            ("mul", Reduce::Product),
            ("mean", Reduce::Mean),
            ("min", Reduce::Min),
            ("max", Reduce::Max),
        ];
        names
            .into_iter()
            .find(|(name, _)| self.op.split('_').nth(1) == Some(name))
            .map(|(_, how)| how)
    }

    fn forward<T: Stored + Reducible>(&self, by: Groups<'_, Subject, i64>) -> Result<Value> {
        let x = self.cube::<T>("src")?;
        let Some(how) = self.reduction() else {
            return Ok(json!({ "out": shaped(&gnn::gather(&x, by)?) }));
        };
        let extreme = [(Reduce::Min, Extreme::Min), (Reduce::Max, Extreme::Max)]
            .into_iter()
            .find(|pair| pair.0 == how)
            .map(|pair| pair.1);
        let (y, positions) = match (self.optional("init", Self::cube::<T>)?, extreme) {
            (Some(mut y), _) if self.op.ends_with("csr") => {
                gnn::reduce_into(how, &x, by, &mut y)?;
                (
                    y,
                    extreme
                        .map(|extreme| gnn::locate(extreme, &x, by))
                        .transpose()?
                        .map(|found| found.1),
                )
            }
            (Some(mut y), Some(extreme)) => gnn::accumulate_located(extreme, &x, by, &mut y)
                .map(|positions| (y, Some(positions)))?,
            (Some(mut y), None) => gnn::accumulate(how, &x, by, &mut y).map(|()| (y, None))?,
            (None, Some(extreme)) => {
                gnn::locate(extreme, &x, by).map(|(y, positions)| (y, Some(positions)))?
            }
            (None, None) => (gnn::reduce(how, &x, by)?, None),
        };
        Ok(json!({ "out": shaped(&y), "arg": positions.as_ref().map(shaped) }))
    }

    fn grouped(&self) -> Result<Value> {
        self.with_groups(|by| {
            if self.given["src"]["dtype"] == "i64" {
                return self.forward::<i64>(by);
            }
            let (mut found, x) = (self.forward::<f64>(by)?, self.cube::<f64>("src")?);
            if let Some(g) = self.optional("grad_out", Self::cube::<f64>)? {
                found["grad_src"] = shaped(&match self.reduction() {
                    Some(how) => gnn::reduce_gradient(how, &x, by, &g)?,
                    None if self.op.ends_with("csr") => gnn::reduce(Reduce::Sum, &g, by)?,
                    None => gnn::reduce(
                        Reduce::Sum,
                        &g,
                        by.count(x.extents()[sizes(&self.given["index"]["shape"]).len() - 1]),
                    )?,
                });
            }
            Ok(found)
        })
    }

    fn composite(&self) -> Result<Value> {
        self.with_groups(|by| {
            let (x, g) = (self.cube::<f64>("src")?, self.optional("grad_out", Self::cube::<f64>)?);
            let variance = if self.given["unbiased"] == false {
                Variance::Population
            } else {
                Variance::Sample
            };
            let y = match (self.op, self.optional("init", Self::cube)?) {
                ("scatter_std", _) => gnn::std(variance, &x, by)?,
                ("scatter_softmax", _) => gnn::softmax(&x, by)?,
                ("scatter_log_softmax", _) => gnn::log_softmax(&x, by)?,
                (_, Some(mut y)) => gnn::accumulate_logsumexp(&x, by, &mut y).map(|()| y)?,
                (_, None) => gnn::logsumexp(&x, by)?,
            };
            let gradient = g.map(|g| match self.op {
                "scatter_std" => gnn::std_gradient(variance, &x, by, &g),
                "scatter_softmax" => gnn::softmax_gradient(&y, by, &g),
                "scatter_log_softmax" => gnn::log_softmax_gradient(&y, by, &g),
                _ => gnn::logsumexp_gradient(&x, by, &y, &g),
            });
            Ok(json!({ "out": shaped(&y), "grad_src": gradient.transpose()?.as_ref().map(shaped) }))
        })
    }

    fn spline(&self) -> Result<Value> {
        let g = self.optional("grad_out", Self::matrix::<f64>)?;
        if self.op == "spline_weighting" {
            let (basis, x, weights) = (
                Basis::<_, f64, i64>::new(self.matrix("basis")?, self.matrix("weight_index")?)?,
                self.matrix("x")?,
                self.cube("weight")?,
            );
            let found = basis.apply_gradients(&x, &weights, &g.unwrap())?;
            let out = written(&basis.apply(&x, &weights)?);
            return Ok(
                json!({ "out": out, "grad_x": written(&found.x), "grad_weight": shaped(&found.weights), "grad_basis": written(&found.basis) }),
            );
        }
        let knots = |(count, is_open): (usize, &Value)| {
            if is_open == true { ControlPoints::Open(count) } else { ControlPoints::Closed(count) }
        };
        let knots: Vec<_> = sizes(&self.given["kernel_size"])
            .into_iter()
            .zip(each(&self.given["is_open"]))
            .map(knots)
            .collect();
        let (spline, pseudo) = (
            Spline::new(i64::read(&self.given["degree"]) as usize, &knots)?,
            self.matrix::<f64>("pseudo")?,
        );
        if self.op == "spline_basis" {
            let (basis, gradient) = (
                spline.basis::<_, f64, i64>(&pseudo)?,
                g.map(|g| spline.basis_gradient(&pseudo, &g)).transpose()?,
            );
            return Ok(
                json!({ "basis": written(basis.values()), "weight_index": written(basis.points()), "grad_pseudo": gradient.as_ref().map(written) }),
            );
        }
        let (x, edges, weights) =
            (self.matrix::<f64>("x")?, self.matrix::<i64>("edge_index")?, self.cube("weight")?);
        let layer = SplineConvolution::new(&spline, x.rows(), &edges.row(1)?, &edges.row(0)?)?
            .averaging(self.given["norm"] != false);
        let (root, bias) =
            (self.optional("root_weight", Self::matrix)?, self.optional("bias", Self::vector)?);
        let parameters = root.iter().fold(SplineWeights::new(&weights), SplineWeights::root);
        let parameters = bias.iter().fold(parameters, SplineWeights::bias);
        let found = layer.backward(&x, &pseudo, parameters, &g.unwrap())?;
        Ok(json!({
            "out": written(&layer.forward(&x, &pseudo, parameters)?), "grad_x": written(&found.x), "grad_pseudo": written(&found.pseudo),
            "grad_weight": shaped(&found.weights), "grad_root_weight": found.root.as_ref().map(written), "grad_bias": found.bias.as_ref().map(written),
        }))
    }

    fn sampling(&self) -> Result<Value> {
        let arrays = &self.graphs[self.given["graph"].as_str().unwrap()];
        let mut graph = NeighbourGraph::<_, i64>::new(
            self.vector_of(&arrays["indptr"])?,
            self.vector_of(&arrays["indices"])?,
        )?;
        if let Some(ends) = arrays.get("edge_types") {
            let ends: Vec<_> = each(ends).map(sizes).map(|ends| (ends[0], ends[1])).collect();
            graph = graph.with_types(
                GraphTypes::new(&sizes(&arrays["node_type_offset"]["data"]), &ends)?,
                &self.vector_of(&arrays["type_per_edge"])?,
            )?;
        }
        let clock = |name: &str| {
            (self.given[format!("use_{name}")] == true)
                .then(|| self.vector_of::<i64>(&arrays[name]))
                .transpose()
        };
        let (node_times, edge_times) = (clock("node_time")?, clock("edge_time")?);
        let sampler = Sampler::new(&graph).replacing(self.given["replace"] == true);
        let sampler = edge_times.iter().try_fold(
            node_times.iter().try_fold(sampler, Sampler::node_times)?,
            Sampler::edge_times,
        )?;
        let sampler = if self.op == "sample_layer_neighbors" {
            sampler.layer_wise(LayerDependence::Independent)
        } else {
            sampler
        };
        let sampler = match self.given["weights"].as_str() {
            Some(name) if arrays[name]["dtype"] == "bool" => {
                sampler.mask(&self.vector_of(&arrays[name])?)?
            }
            Some(name) => sampler.weights(&self.vector_of::<f64>(&arrays[name])?)?,
            None => sampler,
        };
        let fanout = |count: &Value| {
            count.as_u64().map_or(Fanout::All, |count| Fanout::Count(count as usize))
        };
        let fanouts: Vec<_> = self
            .given
            .get("fanouts")
            .or(self.given.get("fanouts_per_hop"))
            .into_iter()
            .flat_map(each)
            .map(fanout)
            .collect();
        let edges = |edges: &Neighbours<Subject, i64>| json!({ "indptr": written(edges.offsets()), "indices": written(edges.sources()), "edge_ids": written(edges.edge_ids()) });

        if let Some(nodes) = self.given.get("nodes_per_type") {
            let nodes = each(nodes)
                .map(|nodes| self.vector_of::<i64>(nodes))
                .collect::<Result<Vec<_>>>()?;
            let queries: Vec<_> = nodes.iter().map(Query::new).collect();
            let all = if fanouts.is_empty() {
                graph.in_edges_typed(&queries)?
            } else {
                sampler.sample_typed(&queries, &fanouts, 1)?
            };
            return Ok(json!({ "per_edge_type": all.iter().map(edges).collect::<Vec<_>>() }));
        }
        let (nodes, times, windows) = (
            self.vector::<i64>("nodes")?,
            self.optional("times", Self::vector)?,
            self.optional("windows", Self::vector)?,
        );
        let query = windows
            .iter()
            .fold(times.iter().fold(Query::new(&nodes), Query::before), Query::within);
        Ok(match self.op {
            "in_subgraph" => edges(&graph.in_edges(&nodes)?),
            "index_select_csc" => {
                let (offsets, sources) =
                    gnn::select_segments(graph.offsets(), graph.sources(), &nodes)?;
                json!({ "indptr": written(&offsets), "indices": written(&sources) })
            }
            "sample_blocks" => {
                let hop = |block: &gnn::Block<Subject, i64>| {
                    let mut hop = edges(block.edges());
                    hop["row_nodes"] = written(block.nodes());
                    hop
                };
                json!({ "hops": sampler.blocks(query, &fanouts, 1)?.iter().map(hop).collect::<Vec<_>>() })
            }
            _ => edges(&sampler.sample(query, fanouts[0], 1)?),
        })
    }

    fn graphbolt(&self) -> Result<Value> {
        let ids = |name| self.vector::<i64>(name);
        let out = match self.op {
            "unique_and_compact" => {
                let small = gnn::compact(&ids("src")?, &ids("dst")?, &ids("unique_dst")?)?;
                return Ok(
                    json!({ "unique": written(&small.unique), "src": written(&small.sources), "dst": written(&small.destinations) }),
                );
            }
            "expand_indptr" => match self.optional("node_ids", Self::vector::<i64>)? {
                Some(names) => written(&gnn::gather(&names, Groups::by_offsets(&ids("indptr")?))?),
                None => written(&gnn::expand_offsets(&ids("indptr")?)?),
            },
            "isin" => written(&gnn::is_in(&ids("elements")?, &ids("test_elements")?)?),
            "index_select" if self.given["table"]["dtype"] == "i64" => {
                shaped(&gnn::select_rows(&self.cube::<i64>("table")?, &ids("index")?)?)
            }
            "index_select" => {
                shaped(&gnn::select_rows(&self.cube::<f64>("table")?, &ids("index")?)?)
            }
            _ => return self.sampling(),
        };
        Ok(json!({ "out": out }))
    }
}

/// Where an original has a wart, the corrected values count.
pub(crate) fn published_cases_hold(space: &Subject) -> Result<()> {
    let Some(folder) = std::env::var_os("KRYLITH_TEST_DATA") else {
        say_skipped("the published cases of graph operations, which need --data DIR");
        return Ok(());
    };
    let mut failures = Vec::new();
    for file in ["scatter", "segment", "composite", "spline", "graphbolt"] {
        let text =
            std::fs::read_to_string(Path::new(&folder).join(format!("graph-ops/{file}.json")))?;
        let all: Value = serde_json::from_str(&text).unwrap();
        assert!(each(&all["cases"]).len() > 0, "{file} has no cases");
        for entry in each(&all["cases"]) {
            let case = Case {
                space,
                op: entry["op"].as_str().unwrap(),
                given: &entry["in"],
                graphs: &all["graphs"],
            };
            let mut expected = entry["out"].as_object().unwrap().clone();
            expected.extend(entry["correct"].as_object().cloned().unwrap_or_default());
            let found = match file {
                "composite" => case.composite(),
                "spline" => case.spline(),
                "graphbolt" => case.graphbolt(),
                _ => case.grouped(),
            };
            if expected.is_empty()
                || !found.as_ref().is_ok_and(|found| agrees(found, &expected.into()))
            {
                failures.push(format!(
                    "{}: {:?}",
                    entry["name"],
                    found.map(|found| found.to_string())
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
