"""Environments in which the OpenCL loader finds only the chosen runtimes."""

import hashlib
import os
from pathlib import Path

from support import BUILD, ROOT
from support.programs import compile_c

INSTALLED = Path("/etc/OpenCL/vendors")


def only(*libraries: str | Path) -> dict[str, str]:
    """Hides every driver but these libraries."""
    folder = BUILD / "vendors" / hashlib.sha256(repr(libraries).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    for number, library in enumerate(libraries):
        draft = folder / f"{os.getpid()}.draft"
        draft.write_text(f"{library}\n")
        draft.replace(folder / f"{number}.icd")
    return {"OCL_ICD_VENDORS": f"{folder}/"}


def library_of(icd: str | Path) -> str:
    """The library that an ICD file names; a bare file name is looked for among the installed ones."""
    return (INSTALLED / icd).read_text().strip()


def pocl() -> dict[str, str]:
    """PoCL: OpenCL 3.0 with command buffers and SVM."""
    return only(library_of("pocl.icd"))


def oclgrind() -> dict[str, str]:
    """Oclgrind: OpenCL 1.2, slow, and hangs in any newer function."""
    return only("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def rusticl() -> dict[str, str]:
    """Mesa's rusticl, whose timestamps are constant."""
    return only(library_of("rusticl.icd")) | {"RUSTICL_ENABLE": "llvmpipe"}


def clover() -> dict[str, str]:
    """Mesa's Clover: OpenCL 1.1."""
    return only(library_of("mesa.icd")) | {"LP_CL": "1"}


def mock_library() -> Path:
    """The mock driver, built on first use."""
    sources = sorted((ROOT / "tests" / "mock").glob("*.[ch]"))
    return compile_c(BUILD / "libmock.so", sources, "-shared", "-fPIC", "-fvisibility=hidden", "-Wno-unused-parameter")


def mock(**settings: object) -> dict[str, str]:
    """The mock driver; `devices=2` sets MOCK_DEVICES. tests/mock/settings.c lists the settings."""
    return only(mock_library()) | {f"MOCK_{name.upper()}": str(value) for name, value in settings.items()}


REAL = {"pocl": pocl, "oclgrind": oclgrind, "rusticl": rusticl, "clover": clover}
"""The real runtimes that scripts/setup installs."""
