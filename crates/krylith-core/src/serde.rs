//! Containers in serde's formats. They come back through the constructors, which validate them.
//!
//! The names and the order of the fields are a stored format, which is kept for good.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{
    AsVector, BsrMatrix, CcsMatrix, CooMatrix, CrsGraph, CrsMatrix, Element, HostSpace, Index,
    Layout, Matrix, Mirror, Result, Scalar, Space, Tensor, Vector, VectorRef, bail, ensure,
};

type Shape = (usize, usize);

fn on_host<'a, S: Space, T: Element>(x: VectorRef<'a, S, T>) -> Result<Cow<'a, [T]>> {
    ensure!(
        x.communicator().is_none(),
        Placement,
        "a distributed vector cannot be serialised; copy out its piece with `to_vec`, or gather it"
    );
    x.span.fetch(x.space.backend())
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct VectorParts<'a, T: Clone>(Cow<'a, [T]>);

#[derive(Serialize, Deserialize)]
#[serde(rename = "Dense", deny_unknown_fields)]
struct DenseParts<'a, T: Clone> {
    shape: Vec<usize>,
    layout: Layout,
    values: Cow<'a, [T]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "CrsGraph", deny_unknown_fields)]
struct GraphParts<'a, I: Clone> {
    shape: Shape,
    offsets: Cow<'a, [I]>,
    columns: Cow<'a, [I]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "CrsMatrix", deny_unknown_fields)]
struct CrsParts<'a, T: Clone, I: Clone> {
    shape: Shape,
    offsets: Cow<'a, [I]>,
    columns: Cow<'a, [I]>,
    values: Cow<'a, [T]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "CcsMatrix", deny_unknown_fields)]
struct CcsParts<'a, T: Clone, I: Clone> {
    shape: Shape,
    offsets: Cow<'a, [I]>,
    rows: Cow<'a, [I]>,
    values: Cow<'a, [T]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "CooMatrix", deny_unknown_fields)]
struct CooParts<'a, T: Clone, I: Clone> {
    shape: Shape,
    rows: Cow<'a, [I]>,
    columns: Cow<'a, [I]>,
    values: Cow<'a, [T]>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "BsrMatrix", deny_unknown_fields)]
struct BsrParts<'a, T: Clone, I: Clone> {
    blocks: GraphParts<'a, I>,
    order: usize,
    values: Cow<'a, [T]>,
}

impl<T: Element> DenseParts<'_, T> {
    fn into_tensor<S: Space, const N: usize>(self, space: &S) -> Result<Tensor<S, T, N>> {
        let Ok(extents) = self.shape[..].try_into() else {
            bail!(Shape, "expected {N} axes, but the shape is {:?}", self.shape)
        };
        Tensor::from_vector(Vector::from_vec(space, self.values.into())?, extents, self.layout)
    }
}

impl<'a, I: Index> GraphParts<'a, I> {
    fn of<S: Space>(graph: &'a CrsGraph<S, I>) -> Result<Self> {
        let [offsets, columns] = graph.view().to_host()?;
        Ok(Self { shape: graph.shape(), offsets, columns })
    }

    fn into_graph<S: Space>(self, space: &S) -> Result<CrsGraph<S, I>> {
        CrsGraph::from_parts(space, self.shape, self.offsets.into(), self.columns.into())
    }
}

/// Implements both traits for a container, given the way to its parts and back.
macro_rules! by_parts {
    (
        $container:ident<$($type:ident: $bound:ident),* $(; $rank:ident)?> as $parts:ident:
        |$ours:ident| $apart:expr, |$space:ident, $theirs:ident| $together:expr
    ) => {
        /// On a device, the arrays are copied to the host.
        impl<S: Space, $($type: $bound + Serialize,)* $(const $rank: usize)?> Serialize
            for $container<S, $($type,)* $($rank)?>
        {
            fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
                let $ours = self;
                let apart = || -> Result<$parts<'_, $($type),*>> { Ok($apart) };
                apart().map_err(ser::Error::custom)?.serialize(serializer)
            }
        }

        /// It is validated, and is on the space that `S::new()` gives.
        impl<'de, S: HostSpace, $($type: $bound + Deserialize<'de>,)* $(const $rank: usize)?>
            Deserialize<'de> for $container<S, $($type,)* $($rank)?>
        {
            fn deserialize<R: Deserializer<'de>>(deserializer: R) -> Result<Self, R::Error> {
                let $theirs = $parts::<$($type),*>::deserialize(deserializer)?;
                S::by_default().and_then(|ref $space| $together).map_err(de::Error::custom)
            }
        }
    };
}

by_parts! {
    Vector<T: Element> as VectorParts:
    |x| VectorParts(on_host(x.view())?),
    |space, parts| Self::from_vec(space, parts.0.into())
}

by_parts! {
    Matrix<T: Element> as DenseParts:
    |a| DenseParts { shape: vec![a.rows(), a.cols()], layout: a.layout(), values: Mirror::new(a)?.elements },
    |space, parts| {
        let layout = parts.layout;
        let tensor = parts.into_tensor(space)?;
        let [rows, cols] = tensor.extents();
        Self::from_vector(tensor.into_vector(), (rows, cols), layout)
    }
}

by_parts! {
    Tensor<T: Element; N> as DenseParts:
    |u| DenseParts { shape: u.extents().into(), layout: u.layout(), values: on_host(u.as_vector().local())? },
    |space, parts| parts.into_tensor(space)
}

by_parts! {
    CrsGraph<I: Index> as GraphParts:
    |graph| GraphParts::of(graph)?,
    |space, parts| parts.into_graph(space)
}

by_parts! {
    CrsMatrix<T: Scalar, I: Index> as CrsParts:
    |a| {
        let GraphParts { shape, offsets, columns } = GraphParts::of(a.graph())?;
        CrsParts { shape, offsets, columns, values: on_host(a.values())? }
    },
    |space, parts| {
        let CrsParts { shape, offsets, columns, values } = parts;
        Self::from_parts(space, shape, offsets.into(), columns.into(), values.into())
    }
}

by_parts! {
    CcsMatrix<T: Scalar, I: Index> as CcsParts:
    |a| CcsParts {
        shape: a.shape(),
        offsets: on_host(a.offsets())?,
        rows: on_host(a.row_indices())?,
        values: on_host(a.values())?,
    },
    |space, parts| {
        let CcsParts { shape, offsets, rows, values } = parts;
        Self::from_parts(space, shape, offsets.into(), rows.into(), values.into())
    }
}

by_parts! {
    CooMatrix<T: Scalar, I: Index> as CooParts:
    |a| CooParts {
        shape: a.shape(),
        rows: on_host(a.row_indices())?,
        columns: on_host(a.column_indices())?,
        values: on_host(a.values())?,
    },
    |space, parts| {
        let [rows, columns] = [parts.rows, parts.columns].map(|all| Vector::from_vec(space, all.into()));
        Self::new(parts.shape, rows?, columns?, Vector::from_vec(space, parts.values.into())?)
    }
}

by_parts! {
    BsrMatrix<T: Scalar, I: Index> as BsrParts:
    |a| BsrParts { blocks: GraphParts::of(a.graph())?, order: a.block_order(), values: on_host(a.values())? },
    |space, parts| {
        Self::new(parts.blocks.into_graph(space)?, parts.order, Vector::from_vec(space, parts.values.into())?)
    }
}
