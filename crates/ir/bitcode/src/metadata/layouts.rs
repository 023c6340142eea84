//! The order in which the record of each specialised node has its fields.
//!
//! Every record starts with a header whose lowest bit says `distinct`. Newer versions of LLVM add fields
//! at the end, so a record may stop early. What a field holds is in the IR's schema.

use quillon_ir::{DiField, DiKind};

use crate::codes::metadata as code;

pub(super) struct NodeLayout {
    pub(super) kind: DiKind,
    /// The fields after the header. `None` is one that is unused, or that is decoded by hand.
    pub(super) fields: &'static [Option<DiField>],
}

macro_rules! layouts {
    (@field _) => { None };
    (@field $field:ident) => { Some(DiField::$field) };
    ($($code:ident => $kind:ident [$($field:tt)*])*) => {
        pub(super) fn layout(code: u64) -> Option<NodeLayout> {
            match code {
                $(code::$code => Some(NodeLayout { kind: DiKind::$kind, fields: &[$(layouts!(@field $field)),*] }),)*
                _ => None,
            }
        }
    };
}

layouts! {
    GENERIC_DEBUG => Generic [Tag _ Header]
    ASSIGN_ID => AssignId []
    SUBRANGE => Subrange [Count LowerBound UpperBound Stride]
    GENERIC_SUBRANGE => GenericSubrange [Count LowerBound UpperBound Stride]
    ENUMERATOR => Enumerator [_ Name]
    BASIC_TYPE => BasicType [Tag Name Size Align Encoding Flags NumExtraInhabitants DataSize]
    FIXED_POINT_TYPE => FixedPointType [Tag Name Size Align Encoding Flags Kind Factor]
    STRING_TYPE => StringType [
        Tag Name StringLength StringLengthExpression StringLocationExpression Size Align Encoding
    ]
    DERIVED_TYPE => DerivedType [Tag Name File Line Scope BaseType Size Align Offset Flags ExtraData _ Annotations]
    SUBRANGE_TYPE => SubrangeType [Name File Line Scope Size Align Flags BaseType LowerBound UpperBound Stride Bias]
    COMPOSITE_TYPE => CompositeType [
        Tag Name File Line Scope BaseType Size Align Offset Flags Elements RuntimeLang VtableHolder
        TemplateParams Identifier Discriminator DataLocation Associated Allocated Rank Annotations
        NumExtraInhabitants Specification EnumKind BitStride
    ]
    SUBROUTINE_TYPE => SubroutineType [Flags Types Cc]
    FILE => File [Filename Directory ChecksumKind Checksum Source]
    COMPILE_UNIT => CompileUnit [
        _ File Producer IsOptimized Flags RuntimeVersion SplitDebugFilename EmissionKind Enums RetainedTypes _
        Globals Imports DwoId Macros SplitDebugInlining DebugInfoForProfiling NameTableKind RangesBaseAddress
        Sysroot Sdk SourceLanguageVersion
    ]
    SUBPROGRAM => Subprogram [
        Scope Name LinkageName File Line Type ScopeLine ContainingType SpFlags VirtualIndex Flags Unit
        TemplateParams Declaration RetainedNodes ThisAdjustment ThrownTypes Annotations TargetFuncName
        KeyInstructions
    ]
    LEXICAL_BLOCK => LexicalBlock [Scope File Line Column]
    LEXICAL_BLOCK_FILE => LexicalBlockFile [Scope File Discriminator]
    NAMESPACE => Namespace [Scope Name]
    COMMON_BLOCK => CommonBlock [Scope Declaration Name File Line]
    MACRO => Macro [Type Line Name Value]
    MACRO_FILE => MacroFile [Type Line File Nodes]
    MODULE => Module [File Scope Name ConfigMacros IncludePath ApiNotes Line IsDecl]
    TEMPLATE_TYPE => TemplateTypeParameter [Name Type Defaulted]
    TEMPLATE_VALUE => TemplateValueParameter [Tag Name Type Defaulted Value]
    GLOBAL_VAR => GlobalVariable [
        Scope Name LinkageName File Line Type IsLocal IsDefinition Declaration TemplateParams Align Annotations
    ]
    LOCAL_VAR => LocalVariable [Scope Name File Line Type Arg Flags Align Annotations]
    LABEL => Label [Scope Name File Line Column CoroSuspendIdx]
    GLOBAL_VAR_EXPR => GlobalVariableExpression [Var Expr]
    OBJC_PROPERTY => ObjCProperty [Name File Line Setter Getter Attributes Type]
    IMPORTED_ENTITY => ImportedEntity [Tag Scope Entity Line Name File Elements]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_a_layout_made_of_its_own_fields() {
        let layouts: Vec<_> = (0..64).filter_map(layout).collect();
        for NodeLayout { kind, fields } in &layouts {
            assert!(fields.iter().flatten().all(|&field| kind.position(field).is_some()), "{kind:?}");
        }
        let missing = DiKind::ALL.iter().filter(|&&kind| layouts.iter().all(|layout| layout.kind != kind));
        assert_eq!(missing.collect::<Vec<_>>(), [&DiKind::Location]);
    }
}
