//! Every `llvm.x86.*` intrinsic that is supported: its name, its signature, its row and, unless its
//! operands and result are simply the row's, its [`Shape`].
//!
//! A signature is `results:parameters`, with a character for each type. `b w d q f g` are 128-bit vectors
//! of `i8`, `i16`, `i32`, `i64`, `float` and `double`, and their capitals the 256-bit ones. `1 2 4 8` are
//! integers of that many bytes, `p` is a pointer, and `#` and `%` are immediates of type `i8` and `i32`.

use quillon_ir::FloatPredicate::*;
use quillon_x86_asm::Cond::*;
use quillon_x86_asm::Opcode;

use super::Shape::{self, *};
use super::TargetIntrinsic;

macro_rules! table {
    ($($name:literal $signature:literal $row:ident $($shape:ident $(($detail:expr))?)?,)*) => {
        pub(super) static TABLE: &[TargetIntrinsic] = &[$(TargetIntrinsic {
            name: $name,
            signature: $signature,
            opcode: Opcode::$row,
            shape: [$($shape $(($detail))?,)? Shape::Direct][0],
        }),*];
    };
}

table! {
    // Floats
    "sse.min.ps" "f:ff" MINPS, "sse.min.ss" "f:ff" MINSS, "avx.min.ps.256" "F:FF" MINPS,
    "sse.max.ps" "f:ff" MAXPS, "sse.max.ss" "f:ff" MAXSS, "avx.max.ps.256" "F:FF" MAXPS,
    "sse.cmp.ps" "f:ff#" CMPPS Compare, "sse.cmp.ss" "f:ff#" CMPSS Compare,
    "avx.cmp.ps.256" "F:FF#" CMPPS Compare, "sse.comieq.ss" "4:ff" COMISS FirstLanes(Oeq),
    "sse.comineq.ss" "4:ff" COMISS FirstLanes(Une), "sse.comilt.ss" "4:ff" COMISS FirstLanes(Olt),
    "sse.comile.ss" "4:ff" COMISS FirstLanes(Ole), "sse.comigt.ss" "4:ff" COMISS FirstLanes(Ogt),
    "sse.comige.ss" "4:ff" COMISS FirstLanes(Oge), "sse.ucomieq.ss" "4:ff" UCOMISS FirstLanes(Oeq),
    "sse.ucomineq.ss" "4:ff" UCOMISS FirstLanes(Une), "sse.ucomilt.ss" "4:ff" UCOMISS FirstLanes(Olt),
    "sse.ucomile.ss" "4:ff" UCOMISS FirstLanes(Ole), "sse.ucomigt.ss" "4:ff" UCOMISS FirstLanes(Ogt),
    "sse.ucomige.ss" "4:ff" UCOMISS FirstLanes(Oge), "sse.movmsk.ps" "4:f" MOVMSKPS,
    "avx.movmsk.ps.256" "4:F" MOVMSKPS, "sse3.addsub.ps" "f:ff" ADDSUBPS, "avx.addsub.ps.256" "F:FF" ADDSUBPS,
    "sse3.hadd.ps" "f:ff" HADDPS, "avx.hadd.ps.256" "F:FF" HADDPS, "sse3.hsub.ps" "f:ff" HSUBPS,
    "avx.hsub.ps.256" "F:FF" HSUBPS, "sse41.round.ps" "f:f%" ROUNDPS, "sse41.round.ss" "f:ff%" ROUNDSS,
    "avx.round.ps.256" "F:F%" ROUNDPS, "sse41.blendvps" "f:fff" BLENDVPS,
    "avx.blendv.ps.256" "F:FFF" BLENDVPS, "sse41.dpps" "f:ff#" DPPS,
    "fma.vfmaddsub.ps" "f:fff" VFMADDSUB213PS, "avx.vpermilvar.ps" "f:fd" VPERMILPS,
    "avx.vtestz.ps" "4:ff" VTESTPS Flag(E), "avx.vtestc.ps" "4:ff" VTESTPS Flag(B),
    "avx.vtestnzc.ps" "4:ff" VTESTPS Flag(A), "fma.vfmaddsub.ps.256" "F:FFF" VFMADDSUB213PS,
    "avx.vpermilvar.ps.256" "F:FD" VPERMILPS, "avx.vtestz.ps.256" "4:FF" VTESTPS Flag(E),
    "avx.vtestc.ps.256" "4:FF" VTESTPS Flag(B), "avx.vtestnzc.ps.256" "4:FF" VTESTPS Flag(A),
    "sse2.min.pd" "g:gg" MINPD, "sse2.min.sd" "g:gg" MINSD, "avx.min.pd.256" "G:GG" MINPD,
    "sse2.max.pd" "g:gg" MAXPD, "sse2.max.sd" "g:gg" MAXSD, "avx.max.pd.256" "G:GG" MAXPD,
    "sse2.cmp.pd" "g:gg#" CMPPD Compare, "sse2.cmp.sd" "g:gg#" CMPSD Compare,
    "avx.cmp.pd.256" "G:GG#" CMPPD Compare, "sse2.comieq.sd" "4:gg" COMISD FirstLanes(Oeq),
    "sse2.comineq.sd" "4:gg" COMISD FirstLanes(Une), "sse2.comilt.sd" "4:gg" COMISD FirstLanes(Olt),
    "sse2.comile.sd" "4:gg" COMISD FirstLanes(Ole), "sse2.comigt.sd" "4:gg" COMISD FirstLanes(Ogt),
    "sse2.comige.sd" "4:gg" COMISD FirstLanes(Oge), "sse2.ucomieq.sd" "4:gg" UCOMISD FirstLanes(Oeq),
    "sse2.ucomineq.sd" "4:gg" UCOMISD FirstLanes(Une), "sse2.ucomilt.sd" "4:gg" UCOMISD FirstLanes(Olt),
    "sse2.ucomile.sd" "4:gg" UCOMISD FirstLanes(Ole), "sse2.ucomigt.sd" "4:gg" UCOMISD FirstLanes(Ogt),
    "sse2.ucomige.sd" "4:gg" UCOMISD FirstLanes(Oge), "sse2.movmsk.pd" "4:g" MOVMSKPD,
    "avx.movmsk.pd.256" "4:G" MOVMSKPD, "sse3.addsub.pd" "g:gg" ADDSUBPD, "avx.addsub.pd.256" "G:GG" ADDSUBPD,
    "sse3.hadd.pd" "g:gg" HADDPD, "avx.hadd.pd.256" "G:GG" HADDPD, "sse3.hsub.pd" "g:gg" HSUBPD,
    "avx.hsub.pd.256" "G:GG" HSUBPD, "sse41.round.pd" "g:g%" ROUNDPD, "sse41.round.sd" "g:gg%" ROUNDSD,
    "avx.round.pd.256" "G:G%" ROUNDPD, "sse41.blendvpd" "g:ggg" BLENDVPD,
    "avx.blendv.pd.256" "G:GGG" BLENDVPD, "sse41.dppd" "g:gg#" DPPD,
    "fma.vfmaddsub.pd" "g:ggg" VFMADDSUB213PD, "avx.vpermilvar.pd" "g:gq" VPERMILPD,
    "avx.vtestz.pd" "4:gg" VTESTPD Flag(E), "avx.vtestc.pd" "4:gg" VTESTPD Flag(B),
    "avx.vtestnzc.pd" "4:gg" VTESTPD Flag(A), "fma.vfmaddsub.pd.256" "G:GGG" VFMADDSUB213PD,
    "avx.vpermilvar.pd.256" "G:GQ" VPERMILPD, "avx.vtestz.pd.256" "4:GG" VTESTPD Flag(E),
    "avx.vtestc.pd.256" "4:GG" VTESTPD Flag(B), "avx.vtestnzc.pd.256" "4:GG" VTESTPD Flag(A),
    "avx.dp.ps.256" "F:FF#" DPPS, "sse41.insertps" "f:ff#" INSERTPS InsertFloat, "sse.rcp.ps" "f:f" RCPPS,
    "sse.rcp.ss" "f:f" RCPSS Order(&[0, 0]), "avx.rcp.ps.256" "F:F" RCPPS, "sse.rsqrt.ps" "f:f" RSQRTPS,
    "sse.rsqrt.ss" "f:f" RSQRTSS Order(&[0, 0]), "avx.rsqrt.ps.256" "F:F" RSQRTPS,
    "avx2.permps" "F:FD" VPERMPS Order(&[1, 0]), "avx2.permd" "D:DD" VPERMD Order(&[1, 0]),

    // Conversions
    "sse.cvtss2si" "4:f" CVTSS2SI_32, "sse.cvtss2si64" "8:f" CVTSS2SI_64, "sse2.cvtsd2si" "4:g" CVTSD2SI_32,
    "sse2.cvtsd2si64" "8:g" CVTSD2SI_64, "sse2.cvtps2dq" "d:f" CVTPS2DQ, "sse2.cvtpd2dq" "d:g" CVTPD2DQ,
    "avx.cvt.ps2dq.256" "D:F" CVTPS2DQ, "avx.cvt.pd2dq.256" "d:G" CVTPD2DQ,
    "sse.cvttss2si" "4:f" CVTTSS2SI_32, "sse.cvttss2si64" "8:f" CVTTSS2SI_64,
    "sse2.cvttsd2si" "4:g" CVTTSD2SI_32, "sse2.cvttsd2si64" "8:g" CVTTSD2SI_64,
    "sse2.cvttps2dq" "d:f" CVTTPS2DQ, "sse2.cvttpd2dq" "d:g" CVTTPD2DQ, "avx.cvtt.ps2dq.256" "D:F" CVTTPS2DQ,
    "avx.cvtt.pd2dq.256" "d:G" CVTTPD2DQ, "sse2.cvtpd2ps" "f:g" CVTPD2PS, "avx.cvt.pd2.ps.256" "f:G" CVTPD2PS,
    "sse2.cvtsd2ss" "f:fg" CVTSD2SS, "vcvtps2ph.128" "w:f%" VCVTPS2PH, "vcvtps2ph.256" "w:F%" VCVTPS2PH,

    // Packed integers
    "sse2.packssdw.128" "w:dd" PACKSSDW, "avx2.packssdw" "W:DD" PACKSSDW, "sse2.packsswb.128" "b:ww" PACKSSWB,
    "avx2.packsswb" "B:WW" PACKSSWB, "sse2.packuswb.128" "b:ww" PACKUSWB, "avx2.packuswb" "B:WW" PACKUSWB,
    "sse41.packusdw" "w:dd" PACKUSDW, "avx2.packusdw" "W:DD" PACKUSDW, "sse2.pavg.b" "b:bb" PAVGB,
    "avx2.pavg.b" "B:BB" PAVGB, "sse2.pavg.w" "w:ww" PAVGW, "avx2.pavg.w" "W:WW" PAVGW,
    "sse2.pmadd.wd" "d:ww" PMADDWD, "avx2.pmadd.wd" "D:WW" PMADDWD, "sse2.pmovmskb.128" "4:b" PMOVMSKB,
    "avx2.pmovmskb" "4:B" PMOVMSKB, "sse2.pmulh.w" "w:ww" PMULHW, "avx2.pmulh.w" "W:WW" PMULHW,
    "sse2.pmulhu.w" "w:ww" PMULHUW, "avx2.pmulhu.w" "W:WW" PMULHUW, "sse2.psad.bw" "q:bb" PSADBW,
    "avx2.psad.bw" "Q:BB" PSADBW, "ssse3.phadd.w.128" "w:ww" PHADDW, "avx2.phadd.w" "W:WW" PHADDW,
    "ssse3.phadd.sw.128" "w:ww" PHADDSW, "avx2.phadd.sw" "W:WW" PHADDSW, "ssse3.phadd.d.128" "d:dd" PHADDD,
    "avx2.phadd.d" "D:DD" PHADDD, "ssse3.phsub.w.128" "w:ww" PHSUBW, "avx2.phsub.w" "W:WW" PHSUBW,
    "ssse3.phsub.sw.128" "w:ww" PHSUBSW, "avx2.phsub.sw" "W:WW" PHSUBSW, "ssse3.phsub.d.128" "d:dd" PHSUBD,
    "avx2.phsub.d" "D:DD" PHSUBD, "ssse3.pmadd.ub.sw.128" "w:bb" PMADDUBSW,
    "avx2.pmadd.ub.sw" "W:BB" PMADDUBSW, "ssse3.pmul.hr.sw.128" "w:ww" PMULHRSW,
    "avx2.pmul.hr.sw" "W:WW" PMULHRSW, "ssse3.pshuf.b.128" "b:bb" PSHUFB, "avx2.pshuf.b" "B:BB" PSHUFB,
    "ssse3.psign.b.128" "b:bb" PSIGNB, "avx2.psign.b" "B:BB" PSIGNB, "ssse3.psign.w.128" "w:ww" PSIGNW,
    "avx2.psign.w" "W:WW" PSIGNW, "ssse3.psign.d.128" "d:dd" PSIGND, "avx2.psign.d" "D:DD" PSIGND,
    "sse41.mpsadbw" "w:bb#" MPSADBW, "avx2.mpsadbw" "W:BB#" MPSADBW, "sse41.pblendvb" "b:bbb" PBLENDVB,
    "avx2.pblendvb" "B:BBB" PBLENDVB, "sse41.phminposuw" "w:w" PHMINPOSUW,
    "sse41.ptestz" "4:qq" PTEST Flag(E), "avx.ptestz.256" "4:QQ" PTEST Flag(E),
    "sse41.ptestc" "4:qq" PTEST Flag(B), "avx.ptestc.256" "4:QQ" PTEST Flag(B),
    "sse41.ptestnzc" "4:qq" PTEST Flag(A), "avx.ptestnzc.256" "4:QQ" PTEST Flag(A),

    // Shifts
    "sse2.psll.w" "w:ww" PSLLW, "sse2.pslli.w" "w:w4" PSLLW Shift(Opcode::PSLLW_I),
    "avx2.psll.w" "W:Ww" PSLLW, "avx2.pslli.w" "W:W4" PSLLW Shift(Opcode::PSLLW_I),
    "sse2.psll.d" "d:dd" PSLLD, "sse2.pslli.d" "d:d4" PSLLD Shift(Opcode::PSLLD_I),
    "avx2.psll.d" "D:Dd" PSLLD, "avx2.pslli.d" "D:D4" PSLLD Shift(Opcode::PSLLD_I),
    "avx2.psllv.d" "d:dd" VPSLLVD, "avx2.psllv.d.256" "D:DD" VPSLLVD, "sse2.psll.q" "q:qq" PSLLQ,
    "sse2.pslli.q" "q:q4" PSLLQ Shift(Opcode::PSLLQ_I), "avx2.psll.q" "Q:Qq" PSLLQ,
    "avx2.pslli.q" "Q:Q4" PSLLQ Shift(Opcode::PSLLQ_I), "avx2.psllv.q" "q:qq" VPSLLVQ,
    "avx2.psllv.q.256" "Q:QQ" VPSLLVQ, "sse2.psrl.w" "w:ww" PSRLW,
    "sse2.psrli.w" "w:w4" PSRLW Shift(Opcode::PSRLW_I), "avx2.psrl.w" "W:Ww" PSRLW,
    "avx2.psrli.w" "W:W4" PSRLW Shift(Opcode::PSRLW_I), "sse2.psrl.d" "d:dd" PSRLD,
    "sse2.psrli.d" "d:d4" PSRLD Shift(Opcode::PSRLD_I), "avx2.psrl.d" "D:Dd" PSRLD,
    "avx2.psrli.d" "D:D4" PSRLD Shift(Opcode::PSRLD_I), "avx2.psrlv.d" "d:dd" VPSRLVD,
    "avx2.psrlv.d.256" "D:DD" VPSRLVD, "sse2.psrl.q" "q:qq" PSRLQ,
    "sse2.psrli.q" "q:q4" PSRLQ Shift(Opcode::PSRLQ_I), "avx2.psrl.q" "Q:Qq" PSRLQ,
    "avx2.psrli.q" "Q:Q4" PSRLQ Shift(Opcode::PSRLQ_I), "avx2.psrlv.q" "q:qq" VPSRLVQ,
    "avx2.psrlv.q.256" "Q:QQ" VPSRLVQ, "sse2.psra.w" "w:ww" PSRAW,
    "sse2.psrai.w" "w:w4" PSRAW Shift(Opcode::PSRAW_I), "avx2.psra.w" "W:Ww" PSRAW,
    "avx2.psrai.w" "W:W4" PSRAW Shift(Opcode::PSRAW_I), "sse2.psra.d" "d:dd" PSRAD,
    "sse2.psrai.d" "d:d4" PSRAD Shift(Opcode::PSRAD_I), "avx2.psra.d" "D:Dd" PSRAD,
    "avx2.psrai.d" "D:D4" PSRAD Shift(Opcode::PSRAD_I), "avx2.psrav.d" "d:dd" VPSRAVD,
    "avx2.psrav.d.256" "D:DD" VPSRAVD,

    // Text
    "sse42.pcmpestri128" "4:b4b4#" PCMPESTRI, "sse42.pcmpestrm128" "b:b4b4#" PCMPESTRM,
    "sse42.pcmpestria128" "4:b4b4#" PCMPESTRI Flag(A), "sse42.pcmpestric128" "4:b4b4#" PCMPESTRI Flag(B),
    "sse42.pcmpestrio128" "4:b4b4#" PCMPESTRI Flag(O), "sse42.pcmpestris128" "4:b4b4#" PCMPESTRI Flag(S),
    "sse42.pcmpestriz128" "4:b4b4#" PCMPESTRI Flag(E), "sse42.pcmpistri128" "4:bb#" PCMPISTRI,
    "sse42.pcmpistrm128" "b:bb#" PCMPISTRM, "sse42.pcmpistria128" "4:bb#" PCMPISTRI Flag(A),
    "sse42.pcmpistric128" "4:bb#" PCMPISTRI Flag(B), "sse42.pcmpistrio128" "4:bb#" PCMPISTRI Flag(O),
    "sse42.pcmpistris128" "4:bb#" PCMPISTRI Flag(S), "sse42.pcmpistriz128" "4:bb#" PCMPISTRI Flag(E),

    // Memory
    "sse3.ldu.dq" "b:p" LDDQU, "avx.ldu.dq.256" "B:p" LDDQU, "sse2.maskmov.dqu" ":bbp" MASKMOVDQU,
    "avx.maskload.ps" "f:pd" VMASKMOVPS_LOAD Order(&[1, 0]), "avx.maskstore.ps" ":pdf" VMASKMOVPS_STORE,
    "avx.maskload.ps.256" "F:pD" VMASKMOVPS_LOAD Order(&[1, 0]),
    "avx.maskstore.ps.256" ":pDF" VMASKMOVPS_STORE, "avx.maskload.pd" "g:pq" VMASKMOVPD_LOAD Order(&[1, 0]),
    "avx.maskstore.pd" ":pqg" VMASKMOVPD_STORE, "avx.maskload.pd.256" "G:pQ" VMASKMOVPD_LOAD Order(&[1, 0]),
    "avx.maskstore.pd.256" ":pQG" VMASKMOVPD_STORE, "avx2.maskload.d" "d:pd" VPMASKMOVD_LOAD Order(&[1, 0]),
    "avx2.maskstore.d" ":pdd" VPMASKMOVD_STORE, "avx2.maskload.d.256" "D:pD" VPMASKMOVD_LOAD Order(&[1, 0]),
    "avx2.maskstore.d.256" ":pDD" VPMASKMOVD_STORE, "avx2.maskload.q" "q:pq" VPMASKMOVQ_LOAD Order(&[1, 0]),
    "avx2.maskstore.q" ":pqq" VPMASKMOVQ_STORE, "avx2.maskload.q.256" "Q:pQ" VPMASKMOVQ_LOAD Order(&[1, 0]),
    "avx2.maskstore.q.256" ":pQQ" VPMASKMOVQ_STORE, "avx2.gather.d.d" "d:dpdd#" VPGATHERDD Gather,
    "avx2.gather.d.d.256" "D:DpDD#" VPGATHERDD Gather, "avx2.gather.d.q" "q:qpdq#" VPGATHERDQ Gather,
    "avx2.gather.d.q.256" "Q:QpdQ#" VPGATHERDQ Gather, "avx2.gather.d.ps" "f:fpdf#" VGATHERDPS Gather,
    "avx2.gather.d.ps.256" "F:FpDF#" VGATHERDPS Gather, "avx2.gather.d.pd" "g:gpdg#" VGATHERDPD Gather,
    "avx2.gather.d.pd.256" "G:GpdG#" VGATHERDPD Gather, "avx2.gather.q.d" "d:dpqd#" VPGATHERQD Gather,
    "avx2.gather.q.d.256" "d:dpQd#" VPGATHERQD Gather, "avx2.gather.q.q" "q:qpqq#" VPGATHERQQ Gather,
    "avx2.gather.q.q.256" "Q:QpQQ#" VPGATHERQQ Gather, "avx2.gather.q.ps" "f:fpqf#" VGATHERQPS Gather,
    "avx2.gather.q.ps.256" "f:fpQf#" VGATHERQPS Gather, "avx2.gather.q.pd" "g:gpqg#" VGATHERQPD Gather,
    "avx2.gather.q.pd.256" "G:GpQG#" VGATHERQPD Gather, "directstore32" ":p4" MOVDIRI_M_R,
    "directstore64" ":p8" MOVDIRI_M_R, "sse2.clflush" ":p" CLFLUSH, "clflushopt" ":p" CLFLUSHOPT,
    "clwb" ":p" CLWB, "cldemote" ":p" CLDEMOTE, "sse.sfence" ":" SFENCE, "sse2.lfence" ":" LFENCE,
    "sse2.mfence" ":" MFENCE, "sse2.pause" ":" PAUSE, "serialize" ":" SERIALIZE,

    // Cryptography
    "aesni.aesenc" "q:qq" AESENC, "aesni.aesenc.256" "Q:QQ" AESENC, "aesni.aesenclast" "q:qq" AESENCLAST,
    "aesni.aesenclast.256" "Q:QQ" AESENCLAST, "aesni.aesdec" "q:qq" AESDEC, "aesni.aesdec.256" "Q:QQ" AESDEC,
    "aesni.aesdeclast" "q:qq" AESDECLAST, "aesni.aesdeclast.256" "Q:QQ" AESDECLAST,
    "aesni.aesimc" "q:q" AESIMC, "aesni.aeskeygenassist" "q:q#" AESKEYGENASSIST,
    "pclmulqdq" "q:qq#" PCLMULQDQ, "pclmulqdq.256" "Q:QQ#" PCLMULQDQ, "sha1msg1" "d:dd" SHA1MSG1,
    "sha1msg2" "d:dd" SHA1MSG2, "sha1nexte" "d:dd" SHA1NEXTE, "sha256msg1" "d:dd" SHA256MSG1,
    "sha256msg2" "d:dd" SHA256MSG2, "sha1rnds4" "d:dd#" SHA1RNDS4, "sha256rnds2" "d:ddd" SHA256RNDS2,
    "vgf2p8mulb.128" "b:bb" GF2P8MULB, "vgf2p8mulb.256" "B:BB" GF2P8MULB,
    "vgf2p8affineqb.128" "b:bb#" GF2P8AFFINEQB, "vgf2p8affineqb.256" "B:BB#" GF2P8AFFINEQB,
    "vgf2p8affineinvqb.128" "b:bb#" GF2P8AFFINEINVQB, "vgf2p8affineinvqb.256" "B:BB#" GF2P8AFFINEINVQB,

    // Scalar integers
    "sse42.crc32.32.8" "4:41" CRC32_R_RM8, "sse42.crc32.32.16" "4:42" CRC32_R_RM16,
    "sse42.crc32.32.32" "4:44" CRC32_R_RM, "sse42.crc32.64.64" "8:88" CRC32_R_RM,
    "bmi.bextr.32" "4:44" BEXTR_R_RM_R, "bmi.bextr.64" "8:88" BEXTR_R_RM_R, "bmi.bzhi.32" "4:44" BZHI_R_RM_R,
    "bmi.bzhi.64" "8:88" BZHI_R_RM_R, "bmi.pdep.32" "4:44" PDEP_R_R_RM, "bmi.pdep.64" "8:88" PDEP_R_R_RM,
    "bmi.pext.32" "4:44" PEXT_R_R_RM, "bmi.pext.64" "8:88" PEXT_R_R_RM, "addcarry.32" "14:144" ADC_R_RM Carry,
    "addcarry.64" "18:188" ADC_R_RM Carry, "subborrow.32" "14:144" SBB_R_RM Carry,
    "subborrow.64" "18:188" SBB_R_RM Carry,

    // Processor state
    "rdrand.16" "24:" RDRAND_R Flag(B), "rdrand.32" "44:" RDRAND_R Flag(B),
    "rdrand.64" "84:" RDRAND_R Flag(B), "rdseed.16" "24:" RDSEED_R Flag(B),
    "rdseed.32" "44:" RDSEED_R Flag(B), "rdseed.64" "84:" RDSEED_R Flag(B), "rdtsc" "8:" RDTSC Halves,
    "rdtscp" "84:" RDTSCP Halves, "rdpmc" "8:4" RDPMC Halves, "xgetbv" "8:4" XGETBV Halves,
    "xsetbv" ":444" XSETBV Order(&[2, 0, 1]), "rdpid" "4:" RDPID_R, "rdfsbase.32" "4:" RDFSBASE_R,
    "wrfsbase.32" ":4" WRFSBASE_R, "rdfsbase.64" "8:" RDFSBASE_R, "wrfsbase.64" ":8" WRFSBASE_R,
    "rdgsbase.32" "4:" RDGSBASE_R, "wrgsbase.32" ":4" WRGSBASE_R, "rdgsbase.64" "8:" RDGSBASE_R,
    "wrgsbase.64" ":8" WRGSBASE_R, "sse.ldmxcsr" ":p" LDMXCSR, "sse.stmxcsr" ":p" STMXCSR,
    "avx.vzeroupper" ":" VZEROUPPER, "avx.vzeroall" ":" VZEROALL, "sse3.monitor" ":p44" MONITOR,
    "sse3.mwait" ":44" MWAIT Order(&[1, 0]), "fxsave" ":p" FXSAVE, "fxrstor" ":p" FXRSTOR,
    "xsave" ":p44" XSAVE Order(&[0, 2, 1]), "xsaveopt" ":p44" XSAVEOPT Order(&[0, 2, 1]),
    "xsavec" ":p44" XSAVEC Order(&[0, 2, 1]), "xsaves" ":p44" XSAVES Order(&[0, 2, 1]),
    "xrstor" ":p44" XRSTOR Order(&[0, 2, 1]), "xrstors" ":p44" XRSTORS Order(&[0, 2, 1]),
    "fxsave64" ":p" FXSAVE64, "fxrstor64" ":p" FXRSTOR64, "xsave64" ":p44" XSAVE64 Order(&[0, 2, 1]),
    "xsaveopt64" ":p44" XSAVEOPT64 Order(&[0, 2, 1]), "xsavec64" ":p44" XSAVEC64 Order(&[0, 2, 1]),
    "xsaves64" ":p44" XSAVES64 Order(&[0, 2, 1]), "xrstor64" ":p44" XRSTOR64 Order(&[0, 2, 1]),
    "xrstors64" ":p44" XRSTORS64 Order(&[0, 2, 1]),
}
