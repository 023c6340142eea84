"""Run by gdb for `cargo xtask debug`: prints what the debugger shows at each stop of a program.

A stop is a line `stop`, then `frame FUNCTION LINE` for each frame, each followed by `PATH = VALUE` for the scalars
of its variables. What is optimised out has the value `?`.
"""
import gdb

MAX_ELEMENTS = 8


def scalars(path, value, out):
    ty = value.type.strip_typedefs()
    if ty.code == gdb.TYPE_CODE_ARRAY and ty.range()[1] >= 0:
        for index in range(min(ty.range()[1] + 1, MAX_ELEMENTS)):
            scalars(f"{path}[{index}]", value[index], out)
    elif ty.code == gdb.TYPE_CODE_STRUCT:
        if ty.dynamic and value.is_optimized_out:
            raise gdb.error("its variant is not known")
        for field in ty.fields():
            if hasattr(field, "bitpos") and not field.artificial:
                member(f"{path}.{field.name}", lambda: value[field], out)
    elif ty.code == gdb.TYPE_CODE_UNION:
        pass
    elif value.is_optimized_out:
        out.append(f"{path} = ?")
    elif ty.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        # Addresses differ between builds, except as the names of globals.
        name = value.format_string(raw=True, deref_refs=False, address=False, max_elements=1)
        out.append(f"{path} = {name if name.startswith('<shelf') else 'an address'}")
    else:
        out.append(f"{path} = {value.format_string(raw=True)}")


def member(path, read, out):
    try:
        scalars(path, read(), out)
    except gdb.error:
        out.append(f"{path} = ?")


def show(frame, source, out):
    place = frame.find_sal()
    if not place.symtab or not place.symtab.filename.endswith(source):
        return
    out.append(f"frame {frame.name().replace(' ', '')} {place.line}")
    # The length of an array is read in the selected frame.
    frame.select()
    block = frame.block()
    while True:
        for symbol in block:
            # A variable holds nothing yet on the line that declares it.
            is_ready = symbol.is_argument or symbol.is_variable and symbol.line < place.line
            if is_ready and symbol.addr_class != gdb.SYMBOL_LOC_STATIC and not symbol.name.startswith("_"):
                member(f"{symbol.name}:{symbol.line}", lambda: symbol.value(frame), out)
        if block.function:
            break
        block = block.superblock


def observe(source, start, advance, all_frames):
    """Runs to `start`, and shows each stop that the command `advance` comes to."""
    for setting in ["pagination off", "confirm off", "suppress-cli-notifications on", "disable-randomization off"]:
        gdb.execute("set " + setting)
    gdb.execute(f"break {start}", to_string=True)
    gdb.execute("run > /dev/null", to_string=True)
    while gdb.selected_inferior().pid:
        out, frame = ["stop"], gdb.newest_frame()
        if not all_frames and frame.name() == "finish":
            break
        while frame:
            show(frame, source, out)
            frame = frame.older() if all_frames or frame.type() == gdb.INLINE_FRAME else None
        print("\n".join(out))
        gdb.newest_frame().select()
        gdb.execute(advance, to_string=True)
