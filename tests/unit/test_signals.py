"""Signal processing against published values and independent implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, signal, spatial, special, stats
from scipy.cluster.vq import kmeans2

from aerotune.signals import denoising, outliers
from aerotune.signals.compression import compress, sensing_blocks
from aerotune.signals.gap import gap_statistic
from aerotune.signals.reconstruction import reconstruct, retention
from aerotune.signals.spectra import envelope_orders, log_spectrum, telling_harmonics
from aerotune.signals.statistics import statistics
from aerotune.signals.windows import cut, smooth
from benchmarks.plain import denoising as plain_denoising
from benchmarks.plain import outliers as plain_outliers

SEEDS = st.integers(0, 10**6)
# The example that GNU Octave's `isoutlier` is tested on.
SAMPLE = np.array([57, 59, 60, 100, 59, 58, 57, 58, 300, 61, 62, 60, 62, 58, 57], float)[:, None]


def moments(values):
    return [values.mean(), values.std(ddof=1), stats.skew(values), stats.kurtosis(values, fisher=False)]


@given(SEEDS, st.one_of(st.integers(32, 255), st.integers(256, 3000)))
def test_the_fifteen_features(seed, length):
    x = (np.random.default_rng(seed).standard_t(5, length) + 0.3).astype(np.float32).astype(float)
    rms, size = np.sqrt(np.mean(x**2)), np.abs(x).mean()
    frame = min(128, length // 2)
    power = signal.spectrogram(x, window="hann", nperseg=frame, noverlap=int(0.8 * frame), detrend=False)[2]
    frames = power.shape[1]
    kurtosis = (frames + 1) / (frames - 1) * (power**2).mean(axis=1) / power.mean(axis=1) ** 2 - 2
    kurtosis[:2] = kurtosis[-2:] = 0
    shape = [np.ptp(x), rms, x.max() / rms, rms / size, x.max() / size, x.max() / size**2, (x**2).sum()]
    np.testing.assert_allclose(statistics(x[None])[0], [*moments(x), *shape, *moments(kurtosis)], rtol=1e-3, atol=1e-5)


def test_a_window_gets_the_same_features_in_any_company_and_its_kurtosis_in_any_unit():
    windows = np.random.default_rng(0).standard_normal((37, 700), np.float32)
    together = statistics(windows)
    np.testing.assert_array_equal(together[::-1], statistics(windows[::-1]))
    np.testing.assert_array_equal(together[20:21], statistics(windows[20:21]))
    for unit in (1e-15, 1e15):
        np.testing.assert_allclose(statistics(windows * np.float32(unit))[:, 11:], together[:, 11:], atol=1e-3)


def test_a_flat_window_has_finite_features():
    assert np.isfinite(statistics(np.array([np.zeros(300), np.full(300, 2.0)]))).all()


def test_smoothing_and_windows():
    x = np.random.default_rng(0).normal(size=(1, 100)).astype(np.float32)
    expected = np.convolve(signal.medfilt(x[0], 5), np.ones(3) / 3, "same")
    np.testing.assert_allclose(smooth(x, 5, 3)[0, 3:-3], expected[3:-3], atol=1e-6)
    assert cut(np.arange(7500), 2500, 2480)[:, 0].tolist() == [0, 2480, 4960]


def test_log_spectrum_is_welchs_up_to_a_constant():
    x = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    assert np.ptp((log_spectrum(x, 64) - np.log(signal.welch(x, nperseg=64)[1]))[1:-1]) < 1e-3


def test_the_envelope_peaks_at_the_modulating_order():
    time, orders = np.arange(8192), [5.415, 3.585, 4.714]
    x = (1 + np.cos(2 * np.pi * 3.585 * 0.0025 * time)) * np.random.default_rng(0).normal(size=8192)
    heights = envelope_orders(x[None].astype(np.float32), 0.0025, telling_harmonics(orders, 1))
    assert (heights.argmax(axis=2) == 1).all()
    # Twice the inner race's order is three times the outer's.
    assert {(5.415, 2), (3.585, 3)}.isdisjoint(telling_harmonics(orders, 3)) and len(telling_harmonics(orders, 3)) == 7


@pytest.mark.parametrize(
    ("weight", "medians"),
    [
        (0.05, [0, 0, 0, 3.37347368, 7.75123142, 18.89483303]),
        (0.5, [0, 0.39855552, 2.22902227, 3.50192235, 7.75123142, 18.89483303]),
        (1, [0.44224453, 1.25013779, 2.36675023, 3.50903100, 7.75123142, 18.89483303]),
    ],
)
def test_posterior_medians_match_reference_values(weight, medians):
    np.testing.assert_allclose(
        denoising.posterior_median(np.array([1.0, 2, 3, 4, 8, 19]), np.array(weight)), medians, atol=1e-6
    )


@pytest.mark.parametrize(("z", "weight"), [(2.7, 0.3), (5.1, 0.02), (1.4, 0.9)])
def test_posterior_median_matches_quadrature(z, weight):
    def mass(low, high):
        def density(u):
            return (
                (1 - abs(u) * np.sqrt(np.pi / 2) * special.erfcx(abs(u) / np.sqrt(2)))
                / np.sqrt(2 * np.pi)
                * stats.norm.pdf(z - u)
            )

        return weight * integrate.quad(density, low, high)[0]

    total = mass(-20, 0) + mass(0, 20) + (1 - weight) * stats.norm.pdf(z)
    expected = optimize.brentq(lambda m: mass(m, 20) / total - 0.5, 0, z)
    assert denoising.posterior_median(np.array([z]), np.array(weight))[0] == pytest.approx(expected, abs=1e-6)


def test_prior_weight_matches_its_reference_value():
    z = np.array([-2, 1, 0, -4, 8, 0.5, -0.3, 0.1, 1.2, -0.7])
    assert denoising.prior_weight(z)[0] == pytest.approx(0.55833879, abs=1e-6)
    assert denoising.prior_weight(np.zeros(10))[0] == pytest.approx(0.36624020, abs=1e-6)


def test_denoising_nears_the_truth_and_leaves_short_series():
    truth = np.sin(np.linspace(0, 6, 257))
    noisy = truth + np.random.default_rng(0).normal(0, 0.2, 257)
    noisy.flags.writeable = False
    assert np.std(denoising.denoise(noisy) - truth) < 0.1
    np.testing.assert_array_equal(denoising.denoise(noisy[:13]), noisy[:13])


@pytest.mark.parametrize(
    ("detector", "bounds", "flagged"),
    [
        ("median", (50.104386689, 67.895613311), [100, 300]),
        ("mean", (-109.245904492, 264.979237826), [300]),
        ("quartiles", (52.375, 67.375), [100, 300]),
        ("grubbs", (54.642809575, 63.511036579), [100, 300]),
        ("gesd", (34.235977035, 89.764022965), [100, 300]),
    ],
)
def test_outlier_bounds_match_reference_values(detector, bounds, flagged):
    np.testing.assert_allclose(np.ravel(outliers.Table(SAMPLE).bounds[detector]), bounds, atol=1e-8)
    assert SAMPLE[outliers.Table(SAMPLE).flag(detector), 0].tolist() == flagged


@given(SEEDS)
def test_distance_detectors_match_scipy(seed):
    table = np.random.default_rng(seed).standard_t(2, (80, 4)) * [1, 10, 100, 0.1]
    squared = (
        spatial.distance.cdist(table, [table.mean(axis=0)], "mahalanobis", VI=np.linalg.inv(np.cov(table.T)))[:, 0] ** 2
    )
    assert (outliers.Table(table).flag("mahalanobis") == (squared > stats.chi2.isf(2 * stats.norm.sf(3), 4))).all()
    for detector, power in (("euclidean", 2), ("minkowski", 3)):
        distances = spatial.distance.cdist(stats.zscore(table, ddof=1), np.zeros((1, 4)), "minkowski", p=power)[:, 0]
        assert (outliers.Table(table).flag(detector) == (stats.zscore(distances, ddof=1) > 3)).all()
    assert outliers.find_outliers(table, ["median", "quartiles"], 0.1).sum() <= 8


@given(SEEDS, st.integers(10, 200), st.sampled_from([1, 3, 30]), st.sampled_from([0, 1e12]))
def test_column_bounds_match_plain_numpy(seed, rows, tails, spike):
    table = np.random.default_rng(seed).standard_t(tails, (rows, 4)) + 100
    table[0, 1], table[:, 2], table[:, 3] = table[0, 1] + spike, 7, table[:, 3].round()
    for detector, bounds in outliers.Table(table).bounds.items():
        np.testing.assert_allclose(bounds, plain_outliers.BOUNDS[detector](table), rtol=1e-9, err_msg=detector)


@given(SEEDS, st.integers(14, 600), st.sampled_from([0.5, 2, 30]))
def test_denoising_matches_bisection_in_plain_numpy(seed, length, tails):
    series = np.random.default_rng(seed).standard_t(tails, (4, length)).clip(-1e6, 1e6)
    series[1], series[2], series[3] = series[1].cumsum(), 3, series[3].round()
    np.testing.assert_allclose(denoising.denoise(series), plain_denoising.denoise(series), rtol=1e-6, atol=1e-5)


def test_gap_statistic_matches_an_independent_one():
    random = np.random.default_rng(0)
    points = (np.array([[0, 0], [9, 0], [3, 7]])[:, None] + random.normal(0, 0.6, (3, 50, 2))).reshape(-1, 2)
    axes = np.linalg.eigh(np.cov(points.T))[1]
    low, high = (points @ axes).min(axis=0), (points @ axes).max(axis=0)

    def dispersion(sample, k):
        fits = (kmeans2(sample, k, minit="++", rng=seed) for seed in range(3))
        return np.log(min(((sample - centres[labels]) ** 2).sum() for centres, labels in fits))

    expected = [
        np.mean([dispersion(random.uniform(low, high, points.shape), k) for _ in range(40)]) - dispersion(points, k)
        for k in (1, 2, 3, 4)
    ]
    gap = gap_statistic(points, 8, references=40)
    np.testing.assert_allclose(gap.gaps[:4], expected, atol=0.08)
    assert gap.best_k == 3
    assert gap_statistic(random.random((150, 2)), 8).best_k == 1


def test_the_sensing_matrix_is_gaussian_and_the_same_in_any_blocks(monkeypatch):
    whole = np.concatenate(list(sensing_blocks(301, 0.2, 7)))
    assert whole.shape == (241, 301)
    assert stats.kstest(whole.ravel() * np.sqrt(241), "norm").pvalue > 0.01
    monkeypatch.setattr("aerotune.signals.compression._ENTRIES_PER_BLOCK", 2000)
    x = np.random.default_rng(0).normal(size=(3, 301)).astype(np.float32)
    np.testing.assert_allclose(compress(x, 0.2, 7), x @ whole.T, atol=1e-4)


def test_omp_recovers_a_sparse_signal():
    x = np.cos(np.pi * np.array([[5], [40]]) * (np.arange(256) + 0.5) / 256).sum(axis=0, keepdims=True)
    np.testing.assert_allclose(reconstruct(compress(x, 0.5, 0), 256, 0.5, 0), x, atol=1e-3)
    rows = retention(x + np.random.default_rng(0).normal(0, 0.5, (8, 256)), [0.1, 0.8])
    assert rows[0]["correlation"] == pytest.approx(1) and rows[1]["correlation"] > rows[2]["correlation"]
