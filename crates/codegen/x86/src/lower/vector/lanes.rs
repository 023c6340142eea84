//! Building vectors from scalars and halves, and taking them apart.

use quillon_ir::{BinaryOp, CastOp, Type};
use quillon_selectiondag::{Dag, Node, Opcode as DagOp, Value};
use quillon_x86_asm::{Features, Opcode};
use smallvec::SmallVec;

use super::Vectors;
use super::build::{by_width, half_type, with_lanes};
use super::shuffle::Pick;
use crate::lower::Row;

/// The scalars for each lane; `None` where any will do.
type Scalars = SmallVec<[Option<Value>; 32]>;

/// How many nodes are searched for the scalar that went into a lane.
const SEARCH_LIMIT: usize = 8;

/// Whether a node moves 128 bits into or out of 512. The rest of lowering knows only halves.
pub(in crate::lower) fn moves_a_quarter(dag: &Dag, node: Node) -> bool {
    let size = |operand| dag.type_of(dag.operand(node, operand)).bits();
    match dag.opcode(node) {
        DagOp::Concat => dag.operands(node).len() == 4,
        DagOp::ExtractSubvector(_) => size(0) == 4 * dag.ty(node).bits(),
        DagOp::InsertSubvector(_) => size(0) == 4 * size(1),
        _ => false,
    }
}

impl Vectors<'_, '_> {
    /// Does what [`moves_a_quarter`] in two steps.
    pub(in crate::lower) fn move_by_halves(&mut self, node: Node) {
        let (ty, first) = (self.dag.ty(node), self.dag.operand(node, 0));
        let value = match self.dag.opcode(node) {
            DagOp::ExtractSubvector(at) => {
                let half = self.half(first, (at / ty.lanes() / 2) as usize);
                self.half(half, (at / ty.lanes() % 2) as usize)
            }
            DagOp::InsertSubvector(at) => {
                let (half, part) = (half_type(ty), self.dag.operand(node, 1));
                let old = self.half(first, (at / half.lanes()) as usize);
                let new = self.dag.node(DagOp::InsertSubvector(at % half.lanes()), half, &[old, part]);
                self.dag.node(DagOp::InsertSubvector(at - at % half.lanes()), ty, &[first, new])
            }
            _ => {
                let [a, b, c, d] = self.dag.args(node);
                let halves = [[a, b], [c, d]].map(|quarters| self.concat(half_type(ty), quarters));
                self.concat(ty, halves)
            }
        };
        self.dag.replace(node, value);
    }

    pub(super) fn move_lanes(&mut self, node: Node) -> Option<Value> {
        let (ty, first) = (self.dag.ty(node), *self.dag.operands(node).first()?);
        Some(match self.dag.opcode(node) {
            DagOp::BuildVector => {
                let lanes: Scalars =
                    self.dag.operands(node).iter().map(|&lane| self.if_defined(lane)).collect();
                self.build(ty, &lanes)
            }
            DagOp::Splat => self.splat(ty, first),
            DagOp::ScalarToVector if ty.bits() > 128 => self.scalar_to_vector(ty, first),
            DagOp::ScalarToVector if self.dag.type_of(first).is_float() => return None,
            DagOp::ScalarToVector => self.row(
                if ty.scalar() == Type::I64 { Opcode::MOVQ_X_RM } else { Opcode::MOVD_X_RM },
                ty,
                &[first],
            ),
            DagOp::ExtractElement => return self.extract(first, self.lane_index(node)?),
            DagOp::InsertElement => self.insert_all(node)?,
            DagOp::Concat => self.join_halves(ty, first, self.dag.operand(node, 1)),
            DagOp::ExtractSubvector(at) => match self.known_half(first, usize::from(at > 0)) {
                Some(half) => half,
                None if at == 0 => return None,
                None => {
                    let row = match ty.bits() {
                        128 => self.in_domain(ty, Opcode::VEXTRACTI128, Opcode::VEXTRACTF128),
                        _ => self.in_domain(ty, Opcode::VEXTRACTI64X4, Opcode::VEXTRACTF64X4),
                    };
                    self.narrowing_row(row, ty, first, 1)
                }
            },
            DagOp::InsertSubvector(0) if self.dag.is_undefined(first) => return None,
            DagOp::InsertSubvector(0) if ty.bits() == 512 => {
                self.row(self.half_insertion(ty), ty, &[first, self.dag.operand(node, 1)])
            }
            DagOp::InsertSubvector(0) => {
                self.row_imm(Opcode::BLENDPS, ty, &[first, self.dag.operand(node, 1)], 0x0f)
            }
            DagOp::InsertSubvector(_) => self.set_upper_half(ty, first, self.dag.operand(node, 1)),
            _ => return None,
        })
    }

    /// Of two rows that move the same bits, the one for the unit that works on lanes of this type.
    pub(super) fn in_domain(&self, ty: Type, for_ints: Opcode, for_floats: Opcode) -> Opcode {
        if ty.scalar().is_int() && self.has(Features::AVX2) { for_ints } else { for_floats }
    }

    pub(super) fn set_upper_half(&mut self, ty: Type, whole: Value, upper: Value) -> Value {
        self.row_imm(self.half_insertion(ty), ty, &[whole, upper], 1)
    }

    fn half_insertion(&self, ty: Type) -> Opcode {
        match ty.bits() {
            256 => self.in_domain(ty, Opcode::VINSERTI128, Opcode::VINSERTF128),
            _ => self.in_domain(ty, Opcode::VINSERTI64X4, Opcode::VINSERTF64X4),
        }
    }

    fn join_halves(&mut self, ty: Type, low: Value, high: Value) -> Value {
        if self.is_all_zeros(high) {
            // A move clears the rest of its register.
            return self.row_in(self.sized(Opcode::MOVUPS_LOAD, half_type(ty)), ty, &[low], 0);
        }
        let low = match self.operands_if(self.peel(low), DagOp::ExtractSubvector(0)) {
            Some([whole]) => whole,
            None => self.widen(low),
        };
        if self.dag.is_undefined(high) { low } else { self.set_upper_half(ty, low, high) }
    }

    fn if_defined(&self, value: Value) -> Option<Value> {
        (!self.dag.is_undefined(value)).then_some(value)
    }

    fn as_number(&self, value: Value) -> Option<u64> {
        self.number_bits(value.as_const()?)
    }

    /// The constant index of an insertion or an extraction.
    fn lane_index(&self, node: Node) -> Option<u32> {
        let operands = self.dag.operands(node);
        let index = self.dag.as_u64(operands[operands.len() - 1])?;
        (index < self.dag.type_of(operands[0]).lanes().into()).then_some(index as u32)
    }

    pub(super) fn scalar_to_vector(&mut self, ty: Type, lane: Value) -> Value {
        if let Some(bits) = self.as_number(lane) {
            return self.constant(ty, |_| bits);
        } else if ty.bits() > 128 {
            let low = self.scalar_to_vector(half_type(ty), lane);
            return self.widen(low);
        }
        self.dag.node(DagOp::ScalarToVector, ty, &[lane])
    }

    fn splat(&mut self, ty: Type, lane: Value) -> Value {
        let from_register = by_width(
            ty,
            [Opcode::VPBROADCASTB_R, Opcode::VPBROADCASTW_R, Opcode::VPBROADCASTD_R, Opcode::VPBROADCASTQ_R],
        );
        let is_computed = self.dag.opcode_of(lane).is_some_and(|opcode| !matches!(opcode, DagOp::Load(_)));
        let (vector, at) =
            match self.as_extraction(lane).filter(|&(vector, _)| self.dag.type_of(vector) == ty) {
                Some(source) => source,
                None if ty.scalar().is_int() && is_computed && self.supports(from_register, ty) => {
                    return self.row(from_register, ty, &[lane]);
                }
                None if ty.scalar().is_int()
                    && self.has(Features::AVX2)
                    && let Some(float) = self.reload_as_float(lane) =>
                {
                    (self.scalar_to_vector(ty.with_scalar(self.dag.type_of(float)), float), 0)
                }
                None => (self.scalar_to_vector(ty, lane), 0),
            };
        self.permute(ty, vector, |_| Pick::A(at))
    }

    fn as_extraction(&self, value: Value) -> Option<(Value, u8)> {
        let [vector] = self.operands_if(value, DagOp::ExtractElement)?;
        Some((vector, self.lane_index(value.as_node()?)? as u8))
    }

    /// Follows a lane back through shuffles and insertions, to a scalar or else to a lane of another vector.
    pub(super) fn trace_lane(&self, mut vector: Value, mut lane: u32) -> Result<Value, (Value, u32)> {
        for _ in 0..SEARCH_LIMIT {
            let ty = self.dag.type_of(vector);
            let Some(node) = vector.as_node() else {
                let known =
                    vector.as_const().and_then(|constant| self.dag.cx().element(constant, lane.into()));
                return known.map(Value::from).ok_or((vector, lane));
            };
            let operand = |index: u32| self.dag.resolve(self.dag.operand(node, index as usize));
            (vector, lane) = match self.dag.opcode(node) {
                DagOp::BuildVector => return Ok(operand(lane)),
                DagOp::Splat | DagOp::ScalarToVector => return Ok(operand(0)),
                DagOp::InsertElement => match self.lane_index(node) {
                    Some(index) if index == lane => return Ok(operand(1)),
                    Some(_) => (operand(0), lane),
                    None => break,
                },
                DagOp::Shuffle(_) if self.has_one_use(vector) => match self.dag.mask(node)[lane as usize] {
                    Some(picked) => (operand(u32::from(picked) / ty.lanes()), u32::from(picked) % ty.lanes()),
                    None => return Ok(self.dag.poison(ty.scalar())),
                },
                DagOp::Concat => (operand(lane / (ty.lanes() / 2)), lane % (ty.lanes() / 2)),
                _ => break,
            };
        }
        Err((vector, lane))
    }

    fn extract(&mut self, original: Value, index: u32) -> Option<Value> {
        let (mut vector, mut lane) = match self.trace_lane(original, index) {
            Ok(scalar) => return Some(scalar),
            Err(source) => source,
        };
        let mut ty = self.dag.type_of(vector);
        let scalar = ty.scalar();
        while ty.bits() > 128 {
            ty = half_type(ty);
            (vector, lane) = (self.half(vector, (lane / ty.lanes()) as usize), lane % ty.lanes());
        }
        let row = by_width(ty, [Opcode::PEXTRB, Opcode::PEXTRW, Opcode::PEXTRD, Opcode::PEXTRQ]);
        if scalar.is_int() && lane > 0 && self.supports(row, ty) {
            return Some(self.narrowing_row(row, scalar, vector, lane as u8));
        } else if scalar == Type::I8 && lane > 0 {
            let word = self.narrowing_row(Opcode::PEXTRW, Type::I32, vector, lane as u8 / 2);
            let byte = if lane % 2 == 0 { word } else { self.dag.binary_imm(BinaryOp::LShr, word, 8) };
            return Some(self.dag.cast(CastOp::Trunc, byte, scalar));
        } else if lane > 0 {
            vector = self.move_to_first_lane(ty, vector, lane as u8);
        }
        if scalar.is_int() {
            let row = if scalar == Type::I64 { Opcode::MOVQ_RM_X } else { Opcode::MOVD_RM_X };
            return Some(self.narrowing_row(row, scalar, vector, 0));
        }
        (vector != original).then(|| self.dag.extract_lane(vector, 0))
    }

    /// Lowers a run of insertions, of which this is the last.
    fn insert_all(&mut self, last: Node) -> Option<Value> {
        let ty = self.dag.ty(last);
        let mut lanes = Scalars::from_elem(None, ty.lanes() as usize);
        let mut base = Value::from(last);
        while let Some([vector, lane]) = self.operands_if(base, DagOp::InsertElement)
            && (base == last.into() || self.has_one_use(base) && self.is_in_this_block(base))
        {
            lanes[self.lane_index(base.as_node()?)? as usize].get_or_insert(lane);
            base = vector;
        }
        if base.as_const().is_none() && lanes.contains(&None) {
            return Some(self.insert(ty, base, &lanes));
        }
        for (index, lane) in (0..).zip(&mut lanes) {
            let scalar = lane.unwrap_or_else(|| self.dag.extract_lane(base, index));
            *lane = self.if_defined(scalar);
        }
        Some(self.build(ty, &lanes))
    }

    pub(super) fn is_in_this_block(&self, value: Value) -> bool {
        value.as_node().is_some_and(|node| self.dag.block_of(node) == Some(self.dag.current_block()))
    }

    /// Replaces some lanes of a vector.
    fn insert(&mut self, ty: Type, mut vector: Value, lanes: &[Option<Value>]) -> Value {
        if ty.bits() > 128 {
            for (half, part) in lanes.chunks(lanes.len() / 2).enumerate() {
                if part.iter().any(Option::is_some) {
                    let old = self.half(vector, half);
                    let new = self.insert(half_type(ty), old, part);
                    vector =
                        self.dag.node(DagOp::InsertSubvector((half * part.len()) as u32), ty, &[vector, new]);
                }
            }
            return vector;
        }
        let row = self.insertion_row(ty);
        for (at, scalar) in (0..).zip(lanes).filter_map(|(at, lane)| Some((at, (*lane)?))) {
            let extraction = self.as_extraction(scalar).filter(|&(source, _)| self.dag.type_of(source) == ty);
            let (source, from) = match (row, extraction) {
                (_, Some(extraction)) if ty.scalar_bits() >= 32 => extraction,
                (Some(row), _) => {
                    vector = self.row_imm(row, ty, &[vector, scalar], at);
                    continue;
                }
                (None, _) => (self.scalar_to_vector(ty, scalar), 0),
            };
            vector =
                self.pick(ty, vector, source, |lane| if lane == at { Pick::B(from) } else { Pick::A(lane) });
        }
        self.as_type(vector, ty)
    }

    fn insertion_row(&self, ty: Type) -> Option<Opcode> {
        let row = by_width(ty, [Opcode::PINSRB, Opcode::PINSRW, Opcode::PINSRD, Opcode::PINSRQ]);
        (ty.scalar().is_int() && self.supports(row, ty)).then_some(row)
    }

    fn build(&mut self, ty: Type, lanes: &[Option<Value>]) -> Value {
        let Some(&first) = lanes.iter().flatten().next() else { return self.dag.cx().undef(ty).into() };
        let variable: Scalars =
            lanes.iter().map(|lane| lane.filter(|&lane| self.as_number(lane).is_none())).collect();
        let (defined, varying) = (lanes.iter().flatten().count(), variable.iter().flatten().count());
        let numbers = |this: &Self| {
            this.constant(ty, |at| lanes[at].and_then(|lane| this.as_number(lane)).unwrap_or(0))
        };
        if varying == 0 {
            return numbers(self);
        } else if let Some(vector) =
            self.build_by_shuffle(ty, lanes).or_else(|| self.build_by_extension(ty, lanes))
        {
            return vector;
        } else if defined == 1 && lanes[0].is_some() {
            return self.scalar_to_vector(ty, first);
        } else if lanes.iter().flatten().all(|&lane| lane == first) {
            let vector = self.scalar_to_vector(ty, first);
            return self.permute(ty, vector, |at| lanes[usize::from(at)].map_or(Pick::Any, |_| Pick::A(0)));
        } else if ty.bits() > 128 {
            let (low, high) = lanes.split_at(lanes.len() / 2);
            let halves = [low, high].map(|half| self.build(half_type(ty), half));
            return self.concat(ty, halves);
        }
        let has_row =
            self.insertion_row(ty).is_some() || ty.scalar() == Type::F32 && self.has(Features::SSE4_1);
        if varying < defined && (has_row || varying == 1) {
            self.insert(ty, numbers(self), &variable)
        } else if has_row {
            let start = self.scalar_to_vector(ty, first);
            let rest: Scalars = [None].into_iter().chain(lanes[1..].iter().copied()).collect();
            self.insert(ty, start, &rest)
        } else if ty.scalar() == Type::I8 {
            let words: Scalars = lanes.chunks(2).map(|pair| self.join_bytes(pair[0], pair[1])).collect();
            self.build(with_lanes(ty, 16), &words)
        } else {
            self.interleave_scalars(ty, lanes)
        }
    }

    fn join_bytes(&mut self, low: Option<Value>, high: Option<Value>) -> Option<Value> {
        let number = |byte: Option<Value>| byte.map_or(Some(0), |byte| self.as_number(byte));
        if let (Some(low_bits), Some(high_bits)) = (number(low), number(high)) {
            return low.or(high).map(|_| self.dag.int(Type::I16, (high_bits << 8 | low_bits) as i64));
        }
        let [low, high] =
            [low, high].map(|byte| byte.map(|byte| self.dag.resize(CastOp::ZExt, byte, Type::I16)));
        let Some(high) = high else { return low };
        let high = self.dag.binary_imm(BinaryOp::Shl, high, 8);
        Some(low.map_or(high, |low| self.dag.binary(BinaryOp::Or, low, high)))
    }

    /// A vector whose first lanes, of which there are one, two or four, are these.
    fn interleave_scalars(&mut self, ty: Type, lanes: &[Option<Value>]) -> Value {
        if let &[lane] = lanes {
            return lane.map_or(self.dag.poison(ty), |lane| self.scalar_to_vector(ty, lane));
        }
        let (low, high) = lanes.split_at(lanes.len() / 2);
        let ([a, b], count) = ([low, high].map(|half| self.interleave_scalars(ty, half)), low.len() as u8);
        self.pick(ty, a, b, |at| match lanes.get(usize::from(at)) {
            Some(Some(_)) => Pick::of_both(at, count),
            _ => Pick::Any,
        })
    }

    /// Floats that are each extended from a `half`. No vector of those is legal, so they come one by one.
    fn build_by_extension(&mut self, ty: Type, lanes: &[Option<Value>]) -> Option<Value> {
        let word = |lane: Value| {
            let opcode @ DagOp::Target(op) = self.dag.opcode_of(lane)? else { return None };
            let [half] = self
                .operands_if(lane, opcode)
                .filter(|_| Row::decode(op).is_some_and(|row| row.opcode == Opcode::VCVTPH2PS))?;
            let [bits] = self.operands_if(half, DagOp::Cast(CastOp::Bitcast))?;
            (self.dag.type_of(bits) == Type::I16).then_some(Some(bits))
        };
        (ty.scalar() == Type::F32 && !self.dag.strict_float).then_some(())?;
        let mut words: Scalars =
            lanes.iter().map(|lane| lane.map_or(Some(None), word)).collect::<Option<_>>()?;
        let count = ty.lanes().max(8);
        words.resize(count as usize, None);
        let words = self.build(Type::vector(Type::I16, count), &words);
        Some(self.row(Opcode::VCVTPH2PS, ty, &[words]))
    }

    /// A vector whose lanes are zeros or come out of at most two others.
    fn build_by_shuffle(&mut self, ty: Type, lanes: &[Option<Value>]) -> Option<Value> {
        let mut sources = SmallVec::<[Value; 2]>::new();
        let mut pick = |lane: &Option<Value>| {
            let &Some(lane) = lane else { return Some(Pick::Any) };
            if self.dag.is_zero(lane) {
                return Some(Pick::Zero);
            }
            let (vector, at) =
                self.as_extraction(lane).filter(|&(vector, _)| self.dag.type_of(vector) == ty)?;
            if !sources.contains(&vector) {
                sources.push(vector);
            }
            (sources.len() <= 2).then(|| if sources[0] == vector { Pick::A(at) } else { Pick::B(at) })
        };
        let picks: SmallVec<[Pick; 32]> = lanes.iter().map(&mut pick).collect::<Option<_>>()?;
        Some(self.pick_lanes(ty, *sources.first()?, *sources.last()?, &picks))
    }
}
