/* Instructions whose meaning C cannot state, against values worked out from the PTX manual. */
#include <stdio.h>

#include "tests/sim/checks/harness.h"

/* A whole warp runs the statements; `lane` must end with `expected` in register 0 of that width. */
static const struct example {
    size_t bits;
    const char *body;
    uint64_t expected;
    size_t lane;
} examples[] = {
    {32, "mul.hi.s32 %r0, -2, 0x40000000;", 0xffffffff},
    {32, "mul.wide.s16 %r0, 0xffff, 3;", 0xfffffffd},
    {64, "mad.hi.u64 %d0, -1, 4, 10;", 13},
    {64, "div.s64 %d0, 0x8000000000000000, -1;", 0x8000000000000000},
    {32, "shl.b32 %r0, 1, 64;", 0},
    {32, "shr.s32 %r0, 0x80000000, 200;", 0xffffffff},
    {32, "shr.u32 %r0, -1, 32;", 0},
    {32, "add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 5, 0;", 6},
    {64, "sub.cc.u64 %d1, 0, 1; subc.cc.u64 %d1, 1, 0; subc.u64 %d0, %d1, -7;", 7},
    {64, "sub.cc.u64 %d1, 0, 1; subc.u64 %d0, 5, 1;", 3},
    {32, "mad.lo.cc.u32 %r1, -1, 2, 2; madc.hi.u32 %r0, -1, 2, 10;", 12},
    {32, "bfe.u32 %r0, 0x12345678, 8, 12;", 0x456},
    {32, "bfe.s32 %r0, 0x00000f00, 8, 4;", 0xffffffff},
    {32, "bfe.s32 %r0, 0x80000000, 28, 8;", 0xfffffff8},
    {32, "bfe.u32 %r0, 0x80000000, 28, 8;", 8},
    {64, "bfi.b64 %d0, 0xabc, -1, 56, 12;", 0xbcffffffffffffff},
    {32, "prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741;", 0xff774411},
    {32, "shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
    {32, "shf.r.clamp.b32 %r0, 1, 2, 40;", 2},
    {32, "popc.b32 %r0, -1;", 32},
    {32, "clz.b32 %r0, 0;", 32},
    {32, "clz.b64 %r0, 2;", 62},
    {32, "bfind.s32 %r0, -5;", 2},
    {32, "bfind.u32 %r0, 0;", 0xffffffff},
    {32, "bfind.shiftamt.u64 %r0, 4;", 61},
    {32, "brev.b32 %r0, 6;", 0x60000000},
    {32, "lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a},
    {32, "dp2a.lo.u32.u32 %r0, 0x8000ffff, 0x7f7f02ff, 1;", 0xffff * 0xff + 0x10000 + 1},
    {32, "dp2a.lo.s32.u32 %r0, 0x0002ffff, 0x7f7f03ff, 1000;", 751},
    {32, "dp4a.s32.u32 %r0, 0x02ff, 0x03ff, 1000;", 751},
    {16, "cnot.b16 %h0, 0;", 1},
    {64, "mov.b64 {%r1, %r2}, 0x1111111122222222; mov.b64 %d0, {%r2, %r1};", 0x2222222211111111},
    {32, "mov.b32 {_, %h1}, 0xabcd0000; mov.b32 %r0, {%h1, 0};", 0xabcd},
    {32, "mov.u32 %r0, 1; { .reg .b32 %r0; mov.u32 %r0, 2; bra end; end: } { bra end; end: }", 1},

    {32, "min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
    {64, "max.f64 %d0, 0d8000000000000000, 0d0000000000000000;", 0},
    {32, "min.f32 %r0, 0f7fc00000, 0f3f800000;", 0x3f800000},
    {32, "max.f32 %r0, 0f3f800000, 0f7fc00000;", 0x3f800000},
    {32, "add.f32 %r0, 0f7f800000, 0fff800000;", 0x7fffffff},
    {32, "add.rp.f32 %r0, 0f3f800000, 0f00000001;", 0x3f800001},
    {64, "sub.rz.f64 %d0, 0d3ff0000000000000, 0d0000000000000001;", 0x3fefffffffffffff},
    {32, "add.ftz.f32 %r0, 0f00000001, 0f00000001;", 0},
    {32, "add.sat.f32 %r0, 0f3f800000, 0f3f800000;", 0x3f800000},
    {32, "rcp.rn.f32 %r0, 0f40400000;", 0x3eaaaaab},
    {32, "copysign.f32 %r0, 0f80000000, 0f3f800000;", 0xbf800000},
    {32, "testp.subnormal.f32 %p0, 0f00000001; selp.u32 %r0, 1, 2, %p0;", 1},
    {32, "testp.finite.f64 %p0, 0d7ff0000000000000; selp.u32 %r0, 1, 2, %p0;", 2},
    {32, "setp.ne.f32 %p0, 0f7fc00000, 0f00000000; selp.u32 %r0, 1, 2, %p0;", 2},
    {32, "setp.lt.and.s16 %p0|%p1, 1, 0xffff, !0; selp.u32 %r0, 1, 2, %p1;", 1},
    {32, "set.gtu.u32.f32 %r0, 0f7fc00000, 0f00000000;", 0xffffffff},
    {32, "set.eq.ftz.u32.f32 %r0, 0f00000001, 0f00000000;", 0xffffffff},
    {32, "set.lo.f32.u32 %r0, 1, -1;", 0x3f800000},

    {32, "cvt.rni.s32.f32 %r0, 0f40200000;", 2},
    {32, "cvt.rmi.s32.f32 %r0, 0fbf000000;", 0xffffffff},
    {32, "cvt.rzi.s32.f32 %r0, 0f7f800000;", 0x7fffffff},
    {32, "cvt.rzi.u32.f32 %r0, 0fc0000000;", 0},
    {64, "cvt.rzi.u64.f64 %d0, 0d43f0000000000000;", UINT64_MAX},
    {32, "cvt.rzi.s32.f32 %r0, 0f7fc00000;", 0},
    {32, "cvt.rzi.s32.f64 %r0, 0d7ff8000000000000;", 0x80000000},
    {32, "cvt.sat.s8.s32 %r0, -300;", 0xffffff80},
    {32, "cvt.rz.f32.u64 %r0, -1;", 0x5f7fffff},
    {32, "cvt.f32.f16 %r0, 0x0001;", 0x33800000},
    {32, "cvt.f32.f16 %r0, 0xfbff;", 0xc77fe000},
    {32, "cvt.f32.f16 %r0, 0x7c00;", 0x7f800000},
    {16, "cvt.rn.f16.f32 %h0, 0f3f801000;", 0x3c00},
    {16, "cvt.rn.f16.f32 %h0, 0f3f803000;", 0x3c02},
    {16, "cvt.rn.f16.f32 %h0, 0f477ff000;", 0x7c00},
    {16, "cvt.rz.f16.f32 %h0, 0f7f000000;", 0x7bff},
    {16, "cvt.rn.f16.f32 %h0, 0fb3c00000;", 0x8002},

    {32, "shfl.sync.up.b32 %r0, %thread, 2, 0, -1;", 3, 5},
    {32, "shfl.sync.up.b32 %r0, %thread, 2, 0x1800, -1;", 9, 9},
    {32, "shfl.sync.down.b32 %r0, %thread, 4, 31, -1;", 31, 27},
    {32, "shfl.sync.down.b32 %r0|%p0, %thread, 4, 31, -1; @!%p0 add.u32 %r0, %r0, 100;", 128, 28},
    {32, "mov.u32 %r0, %laneid; shfl.sync.bfly.b32 %r0, %r0, 16, 31, -1;", 3, 19},
    {32, "shfl.sync.idx.b32 %r0, %thread, 11, 0x181f, -1;", 19, 22},
    {32, "setp.lt.u32 %p0, %thread, 3; vote.sync.ballot.b32 %r0, !%p0, -1;", 0xfffffff8},
    {32, "setp.eq.u32 %p0, %thread, 9; vote.sync.any.pred %p1, %p0, -1; selp.u32 %r0, 1, 2, %p1;",
     1},
    {32, "setp.ne.u32 %p0, %thread, 9; vote.sync.all.pred %p1, %p0, -1; selp.u32 %r0, 1, 2, %p1;",
     2},
    {32, "vote.sync.uni.pred %p1, 0, -1; selp.u32 %r0, 1, 2, %p1;", 1},
    {32, "shr.u32 %r1, %thread, 2; match.any.sync.b32 %r0, %r1, -1;", 0xf0, 6},
    {32, "match.all.sync.b32 %r0, %thread, -1;", 0},
    {32, "setp.gt.u32 %p0, %thread, 4; @%p0 bra end; activemask.b32 %r0; end:", 0x1f},
    {32, "setp.gt.u32 %p0, %thread, 4; @%p0 bra end; mov.u32 %r0, 0; end: activemask.b32 %r0;",
     0xffffffff},
    {32, "mov.u32 %r0, %lanemask_lt;", 7, 3},
    {32, "setp.lt.u32 %p0, %thread, 7; bar.red.popc.u32 %r0, 0, %p0;", 7},
    {32,
     "list: .branchtargets even, odd; and.b32 %r1, %thread, 1; brx.idx %r1, list;"
     "odd: mov.u32 %r0, 11; bra end; even: mov.u32 %r0, 22; end:",
     11, 5},

    {32, "st.u8 [%base+512], 0x80; ld.s8 %r0, [%base+512];", 0xffffff80},
    {32, "st.u32 [%base+512], 0; red.add.u32 [%base+512], %thread; ld.u32 %r0, [%base+512];", 496},
    {64, "st.u64 [%base+512], 5; red.min.s64 [%base+512], -9; ld.u64 %d0, [%base+512];", -9},
    {32, "st.u32 [%base+512], 5; red.max.u32 [%base+512], -9; ld.u32 %r0, [%base+512];",
     0xfffffff7},
    {32, "st.u32 [%base+512], 0; red.inc.u32 [%base+512], 4; ld.u32 %r0, [%base+512];", 2},
    {32, "st.u32 [%base+512], -1; atom.cas.b32 %r1, [%base+512], -1, 8; ld.u32 %r0, [%base+512];",
     8},
    {32, "st.u32 [%base+512], 3; atom.exch.b32 %r0, [%base+512], 4;", 3},
};

static void example_run(void)
{
    const struct example *example = scenario_data;
    char body[512];
    snprintf(body, sizeof body, "%s mad.wide.u32 %%d7, %%thread, 8, %%base; st.b%zu [%%d7], %%%s;",
             example->body, example->bits,
             example->bits == 64   ? "d0"
             : example->bits == 32 ? "r0"
                                   : "h0");
    gpu_open();
    OK(kernel_launch(kernel_load(body), 32, gpu.mapped, gpu.stream));
    OK(cuStreamSynchronize(gpu.stream));
    assert_int_equal(((uint64_t *)gpu.host)[example->lane], example->expected);
}

int main(void)
{
    static struct scenario scenarios[COUNT_OF(examples)];
    for (size_t index = 0; index < COUNT_OF(examples); index++)
        scenarios[index] =
            (struct scenario){examples[index].body, example_run, .data = &examples[index]};
    return scenarios_run("instructions", scenarios, COUNT_OF(scenarios));
}
