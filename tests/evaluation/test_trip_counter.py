"""The generated trip logic against a plain count."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcforge import pipeline
from arcforge_codegen.description import Grade
from arcforge_codegen.host import compile_for_host
from arcforge_codegen.library import generate_library


@pytest.fixture(scope="module")
def counter(small_project):
    model = pipeline.trained_model(small_project)
    grades = [Grade(9 - n, 30 - 5 * n, margin=10 * n - 3) for n in range(len(model.detector.grades))]
    library = generate_library(replace(model.detector, grades=tuple(grades)), model.tflite)
    outcome = '#include "arcforge.h"\n'
    outcome += "int outcome(const arcforge_verdict_t *v) { return 2 * v->label + v->tripped; }\n"
    code = compile_for_host(library.sources | {"outcome.c": outcome})
    code.arcforge_decide.restype = ctypes.c_void_p
    return grades, code


@given(seed=st.integers(0, 2**32 - 1), normal_score=st.integers(0, 90))
def test_it_trips_when_a_grade_has_its_verdicts_and_stays_tripped(counter, seed, normal_score):
    grades, code = counter
    scores = np.random.default_rng(seed).normal(0, 35, (150, 1 + len(grades))).clip(-128, 127).astype(np.int8)
    scores[:, 0] = normal_score
    state, labels, tripped = np.zeros(2**13, np.int64), [], False
    code.arcforge_init(state.ctypes)
    for row in scores:
        labels.append(
            max([n + 1 for n, g in enumerate(grades) if int(row[n + 1]) - normal_score >= g.margin] or [0])
        )
        tripped |= any(
            sum(x > n for x in labels[-g.span_windows :]) >= g.verdicts for n, g in enumerate(grades)
        )
        verdict = ctypes.c_void_p(code.arcforge_decide(state.ctypes, row.ctypes))
        assert divmod(code.outcome(verdict), 2) == (labels[-1], tripped)
