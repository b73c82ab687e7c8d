"""How LLVM is asked to compile the kernels. It changes their speed, and never their results.

This builds on numba's internals, which is why numba is held to one minor version.
"""

from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def add_ir_module(self, module: ir.Module) -> None:
        for function in module.functions:
            _expect_short_loops(function)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Optimise a kernel once, as a whole program, instead of step by step.

        Only what Python calls stays visible. So LLVM drops the unused ones among the hundreds of
        arguments that bundles of arrays come to, and a step compiles to nothing on its own.
        """
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy as it is now, for the callers.
        self._finalized = False
        for function in self._final_module.functions:
            if not function.is_declaration and not function.name.startswith("_ZN7cpython"):
                function.linkage = "internal"
        super()._optimize_final_module()


def _expect_short_loops(function: ir.Function) -> None:
    """Most nodes hold a few rows, and a loop unrolled for hundreds only sends them to its tail."""
    module = function.module
    loops: dict[ir.Block, ir.MDValue | None] = {}  # A jump back to a block closes a loop.
    hints = (
        module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
        module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(1)]),
    )
    for block in function.blocks:
        loops[block] = None
        for head in block.terminator.operands:
            if isinstance(head, ir.Block) and head in loops:
                if loops[head] is None:
                    loop = loops[head] = ir.MDValue(module, [], str(len(module.metadata)))
                    loop.operands = (loop, *hints)
                block.terminator.set_metadata("llvm.loop", loops[head])


class KernelCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()
