//! The layout of the frame: the two parts' addresses, the promise, and then the rest by falling alignment.

use cranelift_entity::SecondaryMap;
use hashbrown::{HashMap, HashSet};
use quillon_ir::{Align, Context, Function, Inst, Type};

use crate::handles::{POINTER_ALIGN, promise_offset};
use crate::objects::Object;
use crate::shape::Shape;
use crate::{Result, require};

/// The largest frame, in bytes.
const MAX_BYTES: u64 = 1 << 47;

pub(crate) struct Frame {
    pub(crate) objects: Vec<Object>,
    /// The values that are live across a suspension. Each is stored where it is defined.
    pub(crate) values: Vec<Inst>,
    /// Of the objects and the values.
    pub(crate) offsets: SecondaryMap<Inst, u64>,
    /// The number of the suspension that was reached last.
    pub(crate) index_offset: u64,
    pub(crate) index_type: Type,
    /// If the allocator aligns less than the frame needs, the frame starts a little into its memory,
    /// and keeps the address of that here.
    pub(crate) memory_offset: Option<u64>,
    /// How much to allocate.
    pub(crate) size: u64,
    pub(crate) align: Align,
}

#[derive(Clone, Copy)]
enum Holder {
    Inst(Inst),
    Index,
    Memory,
}

/// For each object that takes the room of an earlier one, that object.
///
/// The two have one type, since alias analysis by types no longer sees where one ends and the other starts.
fn hosts(objects: &[Object]) -> HashMap<Inst, Inst> {
    let mut rivals = HashMap::<Inst, Vec<Inst>>::new();
    for object in objects {
        for &rival in object.rivals.iter().flatten() {
            rivals.entry(object.inst).or_default().push(rival);
            rivals.entry(rival).or_default().push(object.inst);
        }
    }
    let (mut hosts, mut rooms) = (HashMap::new(), HashMap::<_, Vec<Inst>>::new());
    for object in objects.iter().filter(|object| object.rivals.is_some()) {
        let rivals = rivals.get(&object.inst).into_iter().flatten();
        let taken: HashSet<_> = rivals.map(|rival| *hosts.get(rival).unwrap_or(rival)).collect();
        let rooms = rooms.entry((object.ty, object.size, object.align)).or_default();
        match rooms.iter().find(|room| !taken.contains(*room)) {
            Some(&room) => _ = hosts.insert(object.inst, room),
            None => rooms.push(object.inst),
        }
    }
    hosts
}

impl Frame {
    pub(crate) fn new(
        cx: &Context,
        body: &Function,
        shape: &Shape,
        objects: Vec<Object>,
        values: Vec<Inst>,
        shares_room: bool,
    ) -> Result<Self> {
        let (mut offsets, mut end, mut align) =
            (SecondaryMap::new(), promise_offset(Align::ONE), POINTER_ALIGN);
        let hosts = if shares_room { hosts(&objects) } else { HashMap::new() };
        let mut fields = Vec::new();
        for object in objects.iter().filter(|object| !hosts.contains_key(&object.inst)) {
            align = align.max(object.align);
            if Some(object.inst) == shape.promise {
                offsets[object.inst] = promise_offset(object.align);
                end = promise_offset(object.align).saturating_add(object.size);
            } else {
                // Objects that are alive together have different addresses.
                fields.push((object.align, object.size.max(1), Holder::Inst(object.inst)));
            }
        }
        for &value in &values {
            let extent = cx.extent(body.ty(value));
            let extent = extent
                .ok_or((Some(value), "a value without a size cannot live across a suspension".into()))?;
            align = align.max(extent.align);
            fields.push((extent.align, extent.size, Holder::Inst(value)));
        }
        let slack = shape.memory_align.map_or(0, |known| align.bytes().saturating_sub(known.bytes()));
        fields.extend((slack != 0).then_some((POINTER_ALIGN, 8, Holder::Memory)));
        let index_type = if shape.suspensions.len() <= 256 { Type::I8 } else { Type::I32 };
        fields.push((cx.align_of(index_type), cx.size_of(index_type), Holder::Index));

        fields.sort_by_key(|field| std::cmp::Reverse(field.0));
        let (mut index_offset, mut memory_offset) = (0, None);
        for (align, size, holder) in fields {
            require(end <= MAX_BYTES && size <= MAX_BYTES, None, "the coroutine's frame is too large")?;
            let offset = align.round_up(end);
            end = offset + size;
            match holder {
                Holder::Inst(inst) => offsets[inst] = offset,
                Holder::Index => index_offset = offset,
                Holder::Memory => memory_offset = Some(offset),
            }
        }
        for (&guest, &host) in &hosts {
            offsets[guest] = offsets[host];
        }
        let size = align.round_up(end) + slack;
        Ok(Self { objects, values, offsets, index_offset, index_type, memory_offset, size, align })
    }
}
