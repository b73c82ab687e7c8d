"""Compiling a helper only as far as its callers need.

numba optimises every function together with all that it calls, and makes machine code for it. A
helper is only ever linked into a kernel, where that work is done again. So here it stays LLVM code.
"""

from typing import Any

from llvmlite.binding import parse_assembly
from numba.core import codegen, compiler


class _HelperLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    _final_module: Any

    def _optimize_final_module(self) -> None:
        """Each of its functions has already been simplified on its own."""

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps the code that callers will link.
        # numba looks up the variable that holds a function's environment, so those must stay.
        variables = [
            each for each in self._final_module.global_variables if "NumbaEnv" in each.name
        ]
        empty = self._codegen._create_empty_module(self.name)
        self._final_module = parse_assembly("\n".join(map(str, [empty, *variables])))
        super()._finalize_final_module()


class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _HelperLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
