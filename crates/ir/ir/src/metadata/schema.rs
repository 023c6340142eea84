//! The table of specialised metadata nodes: the fields of each kind, in the order that LLVM prints them.

use crate::keyword_enum;

keyword_enum! {
    /// A field of a [`DiNode`](crate::DiNode).
    pub enum DiField {
        Align = "align", Allocated = "allocated", Annotations = "annotations", ApiNotes = "apinotes",
        Arg = "arg", Associated = "associated", AtomGroup = "atomGroup", AtomRank = "atomRank",
        Attributes = "attributes", BaseType = "baseType", Bias = "bias", BitStride = "bitStride", Cc = "cc",
        Checksum = "checksum", ChecksumKind = "checksumkind", Column = "column",
        ConfigMacros = "configMacros", ContainingType = "containingType", CoroSuspendIdx = "coroSuspendIdx",
        Count = "count", DataLocation = "dataLocation", DataSize = "dataSize",
        DebugInfoForProfiling = "debugInfoForProfiling", Declaration = "declaration",
        Defaulted = "defaulted", Denominator = "denominator", Directory = "directory",
        Discriminator = "discriminator", DwarfAddressSpace = "dwarfAddressSpace", DwoId = "dwoId",
        Elements = "elements", EmissionKind = "emissionKind", Encoding = "encoding", Entity = "entity",
        EnumKind = "enumKind", Enums = "enums", ExportSymbols = "exportSymbols", Expr = "expr",
        ExtraData = "extraData", Factor = "factor", File = "file", Filename = "filename", Flags = "flags",
        Getter = "getter", Globals = "globals", Header = "header", Identifier = "identifier",
        Imports = "imports", IncludePath = "includePath", InlinedAt = "inlinedAt",
        IsArtificial = "isArtificial", IsDecl = "isDecl", IsDefinition = "isDefinition",
        IsImplicitCode = "isImplicitCode", IsLocal = "isLocal", IsOptimized = "isOptimized",
        IsUnsigned = "isUnsigned", KeyInstructions = "keyInstructions", Kind = "kind", Language = "language",
        Line = "line", LinkageName = "linkageName", LowerBound = "lowerBound", Macros = "macros",
        Name = "name", NameTableKind = "nameTableKind", Nodes = "nodes",
        NumExtraInhabitants = "num_extra_inhabitants", Numerator = "numerator", Offset = "offset",
        Operands = "operands", Producer = "producer",
        PtrAuthAuthenticatesNullValues = "ptrAuthAuthenticatesNullValues",
        PtrAuthExtraDiscriminator = "ptrAuthExtraDiscriminator",
        PtrAuthIsAddressDiscriminated = "ptrAuthIsAddressDiscriminated",
        PtrAuthIsaPointer = "ptrAuthIsaPointer", PtrAuthKey = "ptrAuthKey",
        RangesBaseAddress = "rangesBaseAddress", Rank = "rank", RetainedNodes = "retainedNodes",
        RetainedTypes = "retainedTypes", RuntimeLang = "runtimeLang", RuntimeVersion = "runtimeVersion",
        Scope = "scope", ScopeLine = "scopeLine", Sdk = "sdk", Setter = "setter", Size = "size",
        Source = "source", SourceLanguageName = "sourceLanguageName",
        SourceLanguageVersion = "sourceLanguageVersion", Specification = "specification",
        SpFlags = "spFlags", SplitDebugFilename = "splitDebugFilename",
        SplitDebugInlining = "splitDebugInlining", Stride = "stride", StringLength = "stringLength",
        StringLengthExpression = "stringLengthExpression",
        StringLocationExpression = "stringLocationExpression", Sysroot = "sysroot", Tag = "tag",
        TargetFuncName = "targetFuncName", TemplateParams = "templateParams",
        ThisAdjustment = "thisAdjustment", ThrownTypes = "thrownTypes", Type = "type", Types = "types",
        Unit = "unit", UpperBound = "upperBound", Value = "value", Var = "var",
        VirtualIndex = "virtualIndex", VtableHolder = "vtableHolder",
    }
}

/// What a field holds. All but the first six are plain numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiFieldType {
    /// Any metadata.
    Node,
    /// A [`Metadata::String`](crate::Metadata::String).
    Text,
    /// A tuple, which is written in place.
    Operands,
    /// A signed number, or a node that computes it.
    SignedOrNode,
    /// An unsigned number, or a node that computes it.
    UnsignedOrNode,
    /// A number or, for a large one, a wrapped constant. It is signed unless the node has `isUnsigned`.
    Wide,
    /// A signed number.
    Signed,
    /// A number of 8 bits.
    U8,
    /// A number of 16 bits.
    U16,
    /// A number of 32 bits.
    U32,
    /// A number of 64 bits.
    U64,
    /// 0 or 1.
    Bool,
    /// `DW_TAG_*`
    Tag,
    /// `DW_ATE_*`
    Encoding,
    /// `DW_LANG_*`
    Language,
    /// `DW_LNAME_*`
    LanguageName,
    /// `DW_CC_*`
    CallConv,
    /// `DW_MACINFO_*`
    MacroKind,
    /// `DW_APPLE_ENUM_KIND_*`
    EnumKind,
    /// `DIFlag*`, with LLVM's bits.
    Flags,
    /// `DISPFlag*`, with LLVM's bits.
    SubprogramFlags,
    /// From 0: `NoDebug`, `FullDebug`, `LineTablesOnly`, `DebugDirectivesOnly`.
    EmissionKind,
    /// From 0: `Default`, `GNU`, `None`, `Apple`.
    NameTableKind,
    /// From 1: `CSK_MD5`, `CSK_SHA1`, `CSK_SHA256`.
    ChecksumKind,
    /// From 0: `Binary`, `Decimal`, `Rational`.
    FixedPointKind,
}

/// When a field is written in text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiShown {
    /// Unless it is null, empty or the default number, all of which mean the same as leaving it out.
    UnlessDefault,
    /// Always.
    Always,
    /// Whenever it has been set: zero differs from no value.
    IfPresent,
}

/// One field of one kind of node.
#[derive(Clone, Copy, Debug)]
pub struct DiFieldSpec {
    /// Which field it is.
    pub field: DiField,
    /// What it holds.
    pub ty: DiFieldType,
    /// When it is written.
    pub shown: DiShown,
    /// The number that it has when it is left out.
    pub default: u64,
}

macro_rules! schemas {
    (@or $fallback:expr) => { $fallback };
    (@or $fallback:expr, $given:expr) => { $given };
    ($($kind:ident = $name:literal { $($field:ident: $ty:ident $($shown:ident)? $(= $default:literal)?),* $(,)? })*) => {
        keyword_enum! {
            /// The kind of a [`DiNode`](crate::DiNode).
            pub enum DiKind { $($kind = $name,)* }
        }

        const SCHEMAS: &[&[DiFieldSpec]] = &[$(&[$(DiFieldSpec {
            field: DiField::$field,
            ty: DiFieldType::$ty,
            shown: schemas!(@or DiShown::UnlessDefault $(, DiShown::$shown)?),
            default: schemas!(@or 0 $(, $default)?),
        }),*],)*];
    };
}

schemas! {
    Location = "DILocation" {
        Line: U32 Always, Column: U16, Scope: Node Always, InlinedAt: Node, IsImplicitCode: Bool,
        AtomGroup: U64, AtomRank: U8,
    }
    AssignId = "DIAssignID" {}
    Generic = "GenericDINode" { Tag: Tag Always, Header: Text, Operands: Operands }
    Subrange = "DISubrange" {
        Count: SignedOrNode IfPresent, LowerBound: SignedOrNode IfPresent,
        UpperBound: SignedOrNode IfPresent, Stride: SignedOrNode IfPresent,
    }
    GenericSubrange = "DIGenericSubrange" {
        Count: SignedOrNode IfPresent, LowerBound: SignedOrNode IfPresent,
        UpperBound: SignedOrNode IfPresent, Stride: SignedOrNode IfPresent,
    }
    Enumerator = "DIEnumerator" { Name: Text Always, Value: Wide Always, IsUnsigned: Bool }
    BasicType = "DIBasicType" {
        Tag: Tag = 0x24, Name: Text, Size: UnsignedOrNode, Align: U32, DataSize: U32, Encoding: Encoding,
        NumExtraInhabitants: U32, Flags: Flags,
    }
    FixedPointType = "DIFixedPointType" {
        Tag: Tag = 0x24, Name: Text, Size: UnsignedOrNode, Align: U32, Encoding: Encoding, Flags: Flags,
        Kind: FixedPointKind Always, Factor: Signed, Numerator: Wide, Denominator: Wide,
    }
    StringType = "DIStringType" {
        Tag: Tag = 0x12, Name: Text, StringLength: Node, StringLengthExpression: Node,
        StringLocationExpression: Node, Size: UnsignedOrNode, Align: U32, Encoding: Encoding,
    }
    DerivedType = "DIDerivedType" {
        Tag: Tag Always, Name: Text, Scope: Node, File: Node, Line: U32, BaseType: Node Always,
        Size: UnsignedOrNode, Align: U32, Offset: UnsignedOrNode, Flags: Flags, ExtraData: Node,
        DwarfAddressSpace: U32 IfPresent, Annotations: Node, PtrAuthKey: U8 IfPresent,
        PtrAuthIsAddressDiscriminated: Bool IfPresent, PtrAuthExtraDiscriminator: U16 IfPresent,
        PtrAuthIsaPointer: Bool IfPresent, PtrAuthAuthenticatesNullValues: Bool IfPresent,
    }
    SubrangeType = "DISubrangeType" {
        Name: Text, Scope: Node, File: Node, Line: U32, Size: UnsignedOrNode, Align: U32, Flags: Flags,
        BaseType: Node Always, LowerBound: SignedOrNode IfPresent, UpperBound: SignedOrNode IfPresent,
        Stride: SignedOrNode IfPresent, Bias: SignedOrNode IfPresent,
    }
    CompositeType = "DICompositeType" {
        Tag: Tag Always, Name: Text, Scope: Node, File: Node, Line: U32, BaseType: Node,
        Size: UnsignedOrNode, Align: U32, Offset: UnsignedOrNode, NumExtraInhabitants: U32, Flags: Flags,
        Elements: Node, RuntimeLang: Language, VtableHolder: Node, TemplateParams: Node, Identifier: Text,
        Discriminator: Node, DataLocation: Node, Associated: Node, Allocated: Node,
        Rank: SignedOrNode IfPresent, Annotations: Node, Specification: Node, EnumKind: EnumKind IfPresent,
        BitStride: Node,
    }
    SubroutineType = "DISubroutineType" { Flags: Flags, Cc: CallConv, Types: Node Always }
    File = "DIFile" {
        Filename: Text Always, Directory: Text Always, ChecksumKind: ChecksumKind, Checksum: Text,
        Source: Text IfPresent,
    }
    CompileUnit = "DICompileUnit" {
        Language: Language IfPresent, SourceLanguageName: LanguageName IfPresent, SourceLanguageVersion: U32,
        File: Node Always, Producer: Text, IsOptimized: Bool Always, Flags: Text, RuntimeVersion: U32 Always,
        SplitDebugFilename: Text, EmissionKind: EmissionKind Always, Enums: Node, RetainedTypes: Node,
        Globals: Node, Imports: Node, Macros: Node, DwoId: U64, SplitDebugInlining: Bool = 1,
        DebugInfoForProfiling: Bool, NameTableKind: NameTableKind, RangesBaseAddress: Bool, Sysroot: Text,
        Sdk: Text,
    }
    Subprogram = "DISubprogram" {
        Name: Text, LinkageName: Text, Scope: Node Always, File: Node, Line: U32, Type: Node, ScopeLine: U32,
        ContainingType: Node, VirtualIndex: U32, ThisAdjustment: Signed, Flags: Flags,
        SpFlags: SubprogramFlags Always, Unit: Node, TemplateParams: Node, Declaration: Node,
        RetainedNodes: Node, ThrownTypes: Node, Annotations: Node, TargetFuncName: Text,
        KeyInstructions: Bool,
    }
    LexicalBlock = "DILexicalBlock" { Scope: Node Always, File: Node, Line: U32, Column: U16 }
    LexicalBlockFile = "DILexicalBlockFile" { Scope: Node Always, File: Node, Discriminator: U32 Always }
    Namespace = "DINamespace" { Name: Text, Scope: Node Always, ExportSymbols: Bool }
    CommonBlock = "DICommonBlock" {
        Scope: Node Always, Declaration: Node Always, Name: Text, File: Node, Line: U32,
    }
    Macro = "DIMacro" { Type: MacroKind Always, Line: U32, Name: Text, Value: Text }
    MacroFile = "DIMacroFile" { Type: MacroKind = 3, Line: U32, File: Node Always, Nodes: Node }
    Module = "DIModule" {
        Scope: Node Always, Name: Text, ConfigMacros: Text, IncludePath: Text, ApiNotes: Text, File: Node,
        Line: U32, IsDecl: Bool,
    }
    TemplateTypeParameter = "DITemplateTypeParameter" { Name: Text, Type: Node Always, Defaulted: Bool }
    TemplateValueParameter = "DITemplateValueParameter" {
        Tag: Tag = 0x30, Name: Text, Type: Node, Defaulted: Bool, Value: Node Always,
    }
    GlobalVariable = "DIGlobalVariable" {
        Name: Text, LinkageName: Text, Scope: Node Always, File: Node, Line: U32, Type: Node,
        IsLocal: Bool Always, IsDefinition: Bool Always = 1, Declaration: Node, TemplateParams: Node,
        Align: U32, Annotations: Node,
    }
    LocalVariable = "DILocalVariable" {
        Name: Text, Arg: U16, Scope: Node Always, File: Node, Line: U32, Type: Node, Flags: Flags,
        Align: U32, Annotations: Node,
    }
    Label = "DILabel" {
        Scope: Node Always, Name: Text Always, File: Node Always, Line: U32 Always, Column: U32,
        IsArtificial: Bool, CoroSuspendIdx: U32 IfPresent,
    }
    GlobalVariableExpression = "DIGlobalVariableExpression" { Var: Node Always, Expr: Node Always }
    ObjCProperty = "DIObjCProperty" {
        Name: Text, File: Node, Line: U32, Setter: Text, Getter: Text, Attributes: U32, Type: Node,
    }
    ImportedEntity = "DIImportedEntity" {
        Tag: Tag Always, Name: Text, Scope: Node Always, Entity: Node, File: Node, Line: U32, Elements: Node,
    }
}

/// For each kind and field, its position in the schema.
static POSITIONS: [[Option<u8>; DiField::ALL.len()]; SCHEMAS.len()] = {
    let mut table = [[None; DiField::ALL.len()]; SCHEMAS.len()];
    let mut kind = 0;
    while kind < SCHEMAS.len() {
        assert!(SCHEMAS[kind].len() <= MAX_DI_FIELDS);
        let mut position = 0;
        while position < SCHEMAS[kind].len() {
            table[kind][SCHEMAS[kind][position].field as usize] = Some(position as u8);
            position += 1;
        }
        kind += 1;
    }
    table
};

/// No kind of node has more fields than this.
pub const MAX_DI_FIELDS: usize = 32;

impl DiKind {
    /// The fields, in the order in which they are written.
    #[inline]
    pub fn schema(self) -> &'static [DiFieldSpec] {
        SCHEMAS[self as usize]
    }

    /// Where a field is in the schema, if this kind has it.
    #[inline]
    pub fn position(self, field: DiField) -> Option<usize> {
        POSITIONS[self as usize][field as usize].map(usize::from)
    }
}
