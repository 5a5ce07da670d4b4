"""Compiles an entry point and all its kernels as one unit.

Left to itself, Numba optimises a function and makes machine code for it, and then does so again
inside each caller, and each caller's caller. Here a kernel only becomes LLVM code, once for each
signature, and the entry point links and optimises all of it once. With `code_cache.py`, this holds
all our use of Numba's private interface.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Kernels have no closures, exceptions or arrays to free, so most of Numba's passes find nothing.
PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Kernel(codegen.JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that never becomes machine code by itself."""

    inline = False

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks:
                function.attributes.add("alwaysinline" if self.inline else "noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        if self.inline:  # tidied once here, and not in each of its copies
            super()._optimize_functions(module)

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """With all that it calls, for a caller that Numba compiles in its usual way."""
        module = self._final_module.clone()
        _link(module, self._linking_libraries)
        for function in _defined(module):
            function.linkage = binding.Linkage.linkonce_odr
        return module


class _EntryPoint(codegen.JITCodeLibrary):  # type: ignore[misc]
    def finalize(self) -> None:
        own = {function.name for function in _defined(self._final_module)}
        _link(self._final_module, self._linking_libraries)
        for function in _defined(self._final_module):
            if function.name not in own:
                # LLVM may now change its arguments, so no other module must find it by its name.
                function.linkage, function.name = binding.Linkage.internal, f"{function.name}.own"
        self._linking_libraries.clear()
        super().finalize()


def _defined(module: Any) -> list[Any]:
    return [function for function in module.functions if not function.is_declaration]


def _link(module: Any, libraries: list[Any]) -> None:
    """Add the libraries, and all that they call."""
    kernels, others, waiting = dict[Any, None](), dict[Any, None](), list(libraries)
    while waiting:
        library = waiting.pop()
        if not isinstance(library, _Kernel):
            others[library] = None
        elif library not in kernels:
            kernels[library] = None
            waiting += library._linking_libraries
    for library in kernels:
        module.link_in(library._final_module, preserve=True)
    for library in others:  # last, since only what is already called is taken from them
        module.link_in(library._get_module_for_linking(), preserve=True)


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    """The `pipeline_class` of an entry point."""

    def define_pipelines(self) -> list[Any]:
        state, manager = self.state, PassManager("kernel")
        if state.library is None:
            state.library = _EntryPoint(state.targetctx.codegen(), state.func_id.func_qualname)
            state.library.enable_object_caching()
        for each in PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]


def register(function: Callable[..., Any], inline: bool) -> None:
    """Let compiled code call `function`."""

    @cache
    def lowered(*kinds: Any) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, OPTIONS | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _Kernel(context.codegen(), function.__qualname__)
        library.inline = inline
        contexts = cpu_target.typing_context, context
        return compiler.compile_extra(
            *contexts, function, kinds, None, flags, {}, library, pipeline_class=Pipeline
        )

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            return lowered(*map(types.unliteral, args)).signature

    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = lowered(*signature.args)
        context.add_linking_libs([result.library])
        # Nothing in a kernel raises, so its status is not looked at.
        return context.call_internal_no_propagate(builder, result.fndesc, signature, args)[1]

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(call)
