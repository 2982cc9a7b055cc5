"""The standard job as scikit-learn, SciPy, OpenCV and hmmlearn do it. They run on the CPU, with their own threads."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from torchface.benchmark.measure import Work
from torchface.benchmark.tasks import FRAME, PEOPLE, Task, orl_frames, orl_splits, orl_task
from torchface.functional.gabor import STANDARD_BANK
from torchface.methods.autoassociation import AutoassociationNet

Array = NDArray[Any]
Classifier = Callable[[Array, Array, Array], Array]
"""Takes training rows, their labels and probe rows; returns the probes' labels."""


def _arrays(task: Task) -> tuple[Array, Array, Array]:
    return task.images[:, 0].numpy(), task.labels.int().numpy(), task.probes[:, 0].numpy()


def _rows(images: Array) -> Array:
    return images.reshape(len(images), -1).astype(np.float32) / 255


def _subspace_classifier(method: str) -> Classifier:
    from scipy.linalg import eigh
    from scipy.spatial.distance import cdist
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    def locality_preserving(codes: Array, labels: Array) -> Array:
        distances = cdist(codes, codes)
        weights = np.exp(-(distances**2) / (2 * distances.mean() ** 2)) * (labels[:, None] == labels)
        return eigh(codes.T @ weights @ codes, codes.T * weights.sum(1) @ codes)[1][:, 1 - PEOPLE :]

    def classify(train: Array, labels: Array, probes: Array) -> Array:
        pca = PCA(80, random_state=0)
        train, probes = pca.fit_transform(train), pca.transform(probes)
        if method == "fisherfaces":
            return LinearDiscriminantAnalysis().fit(train, labels).predict(probes)
        if method == "laplacianfaces":
            basis = locality_preserving(train, labels)
            basis /= np.linalg.norm(basis, axis=0)
            train, probes = train @ basis, probes @ basis
        return labels[cdist(probes, train).argmin(1)]

    return classify


def sklearn_subspace(method: str, _: torch.device) -> Work:
    """PCA to 80 components; then the nearest neighbour, LDA, or a locality-preserving projection by SciPy."""
    task, classify = orl_task(), _subspace_classifier(method)
    images, labels, probes = _arrays(task)
    return Work(lambda: task.accuracy(classify(_rows(images), labels, _rows(probes))))


def sklearn_splits(method: str, _: torch.device) -> Work:
    """`sklearn_subspace` in a loop, timed on the first 20 of the 400 splits."""
    images, labels = (tensor.numpy() for tensor in orl_frames())
    rows, classify = _rows(images), _subspace_classifier(method)
    splits = list(zip(*(table[:20].numpy() for table in orl_splits(400)), strict=True))
    return Work(
        lambda: float(np.mean([classify(rows[a], labels[a], rows[b]) == labels[b] for a, b in splits])), share=0.05
    )


def opencv(create: str, arguments: tuple[int, ...], _: torch.device) -> Work:
    """One of `cv2.face`'s recognisers, by the name of its factory."""
    import cv2

    task = orl_task()
    images, labels, probes = _arrays(task)
    model = getattr(cv2.face, create)(*arguments)
    return Work(
        lambda: task.accuracy([model.predict(probe)[0] for probe in probes]), lambda: model.train(list(images), labels)
    )


def opencv_mace(_: torch.device) -> Work:
    """A filter a person, asked about every probe. It answers only yes or no, so it has no accuracy."""
    import cv2

    images, labels, probes = _arrays(orl_task())

    def run() -> None:
        for person in range(PEOPLE):
            mace = cv2.face.MACE.create(64)
            mace.train(list(images[labels == person]))
            for probe in probes:
                mace.same(probe)

    return Work(run)


def scipy_gabor(_: torch.device) -> Work:
    """40 float32 magnitude maps of 100 frames, padded to 128x128, on as many threads as torch uses."""
    from scipy import fft

    images = orl_frames()[0][:100, 0].numpy().astype(np.float32) / 255
    wx, wy = np.meshgrid(*[2 * np.pi * fft.fftfreq(128)] * 2)
    kx, ky = STANDARD_BANK.wave_vectors().numpy().T[..., None, None]
    spread = 2 * (kx**2 + ky**2) / STANDARD_BANK.sigma**2
    gains = np.exp(-((wx - kx) ** 2 + (wy - ky) ** 2) / spread) - np.exp(-(wx**2 + wy**2 + kx**2 + ky**2) / spread)
    gains = np.where(abs(gains) > 1e-10, gains, 0).astype(np.float32)  # denormal numbers would slow it down

    def run() -> None:
        maps = np.empty((len(images), len(gains), *FRAME), np.float32)
        with fft.set_workers(torch.get_num_threads()):
            for image, out in zip(images, maps, strict=True):
                responses = fft.ifft2(fft.fft2(image - image.mean(), (128, 128)) * gains, overwrite_x=True)
                np.abs(responses[:, : FRAME[0], : FRAME[1]], out=out)

    return Work(run)


def hmmlearn_hmm(_: torch.device) -> Work:
    """24 states of three Gaussians over the DCT blocks in raster order, timed on 2 of the 40 people's models."""
    from hmmlearn.hmm import GMMHMM
    from scipy.fft import dctn

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it would warn of a collapsed Gaussian at every call

    def observations(images: Array) -> Array:
        blocks = np.lib.stride_tricks.sliding_window_view(images, (12, 12), (1, 2))[:, ::4, ::4]
        return dctn(blocks.astype(float), axes=(3, 4), norm="ortho")[..., :3, :3].reshape(len(images), -1, 9)

    images, labels, probes = _arrays(orl_task())
    train, test = observations(images), observations(probes)

    def run() -> None:
        for person in range(2):
            own = train[labels == person]
            model = GMMHMM(24, 3, n_iter=10, random_state=0).fit(own.reshape(-1, 9), [own.shape[1]] * len(own))
            for probe in test:
                model.score(probe)

    return Work(run, share=2 / PEOPLE)


def sklearn_nets(_: torch.device) -> Work:
    """MLPs of our nets' sizes, with the fewest iterations found that reach the same accuracy."""
    import cv2
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    warnings.simplefilter("ignore", ConvergenceWarning)
    task, nets = orl_task(), AutoassociationNet()
    images, labels, probes = _arrays(task)

    def inputs(faces: Array) -> Array:
        rows = _rows(np.stack([cv2.resize(face, nets.size[::-1], interpolation=cv2.INTER_AREA) for face in faces]))
        return (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)

    def run() -> float:
        train, test = inputs(images), inputs(probes)
        train, test = train - train.mean(0), test - train.mean(0)
        first = MLPRegressor(
            hidden_layer_sizes=nets.hidden,
            activation="identity",
            max_iter=100,
            learning_rate_init=0.003,
            random_state=0,
        ).fit(train, train)
        train, test = (rows @ first.coefs_[0] + first.intercepts_[0] for rows in (train, test))
        second = MLPClassifier((), max_iter=100, learning_rate_init=0.02, alpha=3, random_state=0)
        return task.accuracy(second.fit(train, labels).predict(test))

    return Work(run)
