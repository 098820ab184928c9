"""One process publishes real embeddings, and another queries them on each back end."""

import numpy as np
import pytest
from harness import ROOT

import gpuoffload

SENTENCES = ROOT.parent / "shared" / "data" / "sentences.npy"

READER = """
import sys

import numpy as np

import gpuoffload

given = np.load(sys.argv[1])
with gpuoffload.connect() as gpu:
    x = gpu.open("sentences")
    mean, std = x.reduce("mean", "std", axis=0)
    np.savez(
        sys.argv[2],
        mean=mean,
        std=std,
        norms=x.norm2(axis=1),
        maximum=x.max(where=given["mask"]),
        scores=x.dot(given["query"]),
    )
"""

pytestmark = pytest.mark.skipif(not SENTENCES.exists(), reason="../shared/data is absent")


@pytest.fixture(params=["float32", "float16"])
def question(request):
    """The matrix, a query, and a mask that hides the matrix's own maximum."""
    matrix = np.load(SENTENCES).astype(request.param)
    mask = (np.random.default_rng(1).random(matrix.shape) < 0.5) & (matrix < matrix.max())
    return matrix, matrix[1000], mask


@pytest.fixture
def answers_of(question, start_daemon, run_script, tmp_path):
    matrix, query, mask = question
    np.savez(tmp_path / "given.npz", query=query, mask=mask)

    def ask(backend):
        daemon = start_daemon(backend)
        with gpuoffload.connect(daemon.socket) as publisher:
            publisher.to_device(matrix).publish("sentences")
        run_script(daemon, READER, tmp_path / "given.npz", tmp_path / "answers.npz")
        with np.load(tmp_path / "answers.npz") as answers:
            return dict(answers)

    return ask


def test_the_cpu_agrees_with_numpy(question, answers_of):
    matrix, query, mask = question
    x, ours = matrix.astype(np.float64), answers_of("cpu")
    assert ours.pop("maximum") == x[mask].max() < x.max()
    expected = {
        "mean": x.mean(axis=0),
        "std": x.std(axis=0),
        "norms": np.linalg.norm(x, axis=1),
        "scores": x @ query.astype(np.float64),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-12, atol=1e-12, err_msg=name)


def test_cuda_gives_the_cpu_s_bits(answers_of):
    cuda, cpu = answers_of("cuda"), answers_of("cpu")
    assert [name for name in cpu if cuda[name].tobytes() != cpu[name].tobytes()] == []
