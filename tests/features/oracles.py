"""The feature sets written plainly from their definitions, with scikit-image and SciPy, in float64."""

import math

import numpy as np
from scipy import ndimage, signal
from skimage import feature, filters, measure, morphology, transform

GLCM_PROPERTIES = ("contrast", "correlation", "energy", "homogeneity")


def grey(image):
    return image @ np.array([299.0, 587.0, 114.0]) / 1000


def rounded(values):
    return np.floor(values + 0.5).astype(np.uint8)


def moments(values):
    deviations = values - values.mean()
    std = values.std()
    return [values.mean(), std, np.mean(deviations * deviations * deviations) / std**3 if std > 1e-9 else 0]


def gaussian(sigma, reach=3):
    x = np.arange(-math.ceil(reach * sigma), math.ceil(reach * sigma) + 1)
    return x, np.exp(-(x**2) / (2 * sigma**2)) / (math.sqrt(2 * math.pi) * sigma)


def convolve(picture, along_x, along_y):
    return ndimage.convolve1d(ndimage.convolve1d(picture, along_x, axis=1), along_y, axis=0)


def steerable(picture, sigma):
    x, bell = gaussian(sigma)
    slope = -x * bell / sigma**2
    return convolve(picture, slope, bell), convolve(picture, bell, slope)


def projections(picture):
    y, x = np.indices(picture.shape).reshape(2, -1)
    diagonals = [np.bincount(line, picture.ravel()) for line in (x + y, x - y + len(picture) - 1)]
    return [picture.sum(axis=0), picture.sum(axis=1), *diagonals]


def cooccurrence(levels, distance=1):
    values = []
    # One angle at a time: scikit-image is several times slower when given all four at once.
    for angle in np.radians([0, 45, 90, 135]):
        matrix = feature.graycomatrix(levels, [distance], [angle], levels=256, symmetric=True)
        values.append([feature.graycoprops(matrix, name)[0, 0] for name in GLCM_PROPERTIES])
    return list(np.mean(values, axis=0))


def patterns(image, sigma=2.0, distance=1):
    def eight_bit(response):
        top = np.abs(response).max()
        return rounded(255 * np.abs(response) / top if top > 1e-4 else 0 * response)

    picture = grey(image)
    across, down = steerable(picture, sigma)
    edges = eight_bit(np.sqrt(across**2 + down**2))
    row = []
    for profile in eight_bit(across).mean(axis=0) / 64, eight_bit(down).mean(axis=1) / 64:
        row += [profile.min(), *moments(profile), profile.max()]
    for angle in 45, -45:
        rotated = transform.rotate(edges, angle, order=1, preserve_range=True, clip=False)
        profile = rounded(rotated).mean(axis=1) / 64
        row += [*moments(profile), profile.max()]
    for channel in 2, 1, 0:
        row += [image[..., channel].mean(), image[..., channel].std()]
    return np.array(row + cooccurrence(rounded(picture), distance))


def arcs_histogram(levels):
    if min(levels.shape) < 3:
        return np.zeros(256)
    windows = np.lib.stride_tricks.sliding_window_view(levels.astype(int), (3, 3))
    centre = windows[..., 1, 1]
    ring = [windows[..., y, x] for y, x in [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]]
    references = (centre + sum(ring)) / 9, levels.mean(), ndimage.median_filter(levels, 3)[1:-1, 1:-1]
    counts = []
    for compare in np.greater_equal, np.less_equal:
        bits = [compare(ring[k], centre) & compare(ring[k + 4], centre) for k in range(4)]
        bits += [compare(reference, centre) for reference in references]
        counts.append(np.bincount(sum(bit << k for k, bit in enumerate(bits)).ravel(), minlength=128))
    return np.concatenate(counts) / (2 * centre.size)


def lbp(image):
    return arcs_histogram(rounded(grey(image)))


def object_box(levels, window, min_area):
    smooth = ndimage.median_filter(levels, window)
    objects = measure.regionprops(measure.label(smooth <= filters.threshold_otsu(smooth), connectivity=2))
    largest = max(objects, key=lambda region: (region.area, *region.image.shape, *region.bbox))
    return largest.slice if largest.area >= min_area and min(largest.image.shape) >= 3 else np.s_[:, :]


def sealed(image, sigma=2.0, window=8, min_area=20):
    picture = grey(image)
    across, down = steerable(picture, sigma)
    salient = np.max(
        [np.abs(np.cos(b) * across + np.sin(b) * down) for b in np.radians([0, 45, 90, 135])], axis=0
    )
    row = []
    lengths = *picture.shape, min(picture.shape), min(picture.shape)
    for sums, length in zip(projections(salient), lengths, strict=True):
        profile = (sums - sums.min()) * 64 / length
        row += [profile.max(), *moments(profile)]
    levels = rounded(picture)
    box = object_box(levels, window, min_area)
    for channel in range(3):
        row += moments(image[box][..., channel])
    shares, codes = arcs_histogram(levels[box]), np.arange(256)
    mean = shares @ codes
    std = np.sqrt(shares @ (codes - mean) ** 2)
    return np.array([*row, mean, std, shares @ (codes - mean) ** 3 / std**3 if std else 0])


def dark_lines(image, sigma=1.0):
    picture = grey(image) / max(grey(image).mean(), 1)
    row = []
    for scale in sigma, 2 * sigma, 4 * sigma:
        x, bell = gaussian(scale)
        slope, curve = -x * bell / scale**2, (x**2 - scale**2) * bell / scale**4
        curve -= bell * curve.sum() / bell.sum()
        hessian = [convolve(picture, *pair) for pair in [(bell, curve), (slope, slope), (curve, bell)]]
        larger, smaller = feature.hessian_matrix_eigvals(hessian)
        lines = scale**2 * np.maximum(larger - np.abs(smaller), 0)
        row += list(np.percentile(lines, [90, 99, 99.9]))
        for sums, lengths in zip(projections(lines), projections(np.ones_like(lines)), strict=True):
            profile = sums / lengths
            row += [profile.max() - np.median(profile), profile.std()]
    return np.array(row)


def morlet(scale, theta, angles):
    sigma, slant = 0.8 * 2**scale, 4 / angles
    radius = math.ceil(5 * sigma * max(1, 1 / slant))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    along, across = x * np.cos(theta) + y * np.sin(theta), y * np.cos(theta) - x * np.sin(theta)
    squared = (along**2 + (slant * across) ** 2) / sigma**2
    envelope = np.where(squared <= 4.25**2, np.exp(-squared / 2), 0) * slant / (2 * np.pi * sigma**2)
    wave = np.exp(0.75j * np.pi / 2**scale * along)
    return envelope * (wave - (envelope * wave).sum() / envelope.sum())


def scatter(picture, scales, angles):
    x, bell = gaussian(0.8 * 2 ** (scales - 1), 4.25)
    channels = []
    for scale in range(scales):
        step, rest = 2**scale, 2 ** (scales - scale)
        reach = x[-1] // step + (4 if scale else 0)
        phi = np.array([bell @ np.sinc(n - x / step) for n in range(-reach, reach + 1)])
        for k in range(angles):
            psi = morlet(scale, k * np.pi / angles, angles)
            response = signal.fftconvolve(np.pad(picture, len(psi) // 2, "symmetric"), psi, "valid")
            channels.append(convolve(np.abs(response[::step, ::step]), phi, phi)[::rest, ::rest])
    return np.reshape(channels, (scales, angles, *channels[0].shape))


def kymatio_scatter(shape, scales, angles):
    """Kymatio's transform for images of one shape, with its channels put in our order."""
    # Kymatio's top-level NumPy module does not import with a recent SciPy.
    from kymatio.scattering2d.frontend.numpy_frontend import ScatteringNumPy2D

    peer = ScatteringNumPy2D(scales, shape, L=angles, max_order=1)
    order = (np.arange(angles) - 1) % angles
    return lambda picture: peer(picture)[1:].reshape(scales, angles, shape[0] >> scales, -1)[:, order]


def resize(picture, shape):
    """Area means when shrinking, bilinear when enlarging."""
    if shape[0] <= picture.shape[0] and shape[1] <= picture.shape[1]:
        return transform.resize_local_mean(picture, shape, preserve_range=True)
    return transform.resize(picture, shape, order=1, mode="edge", anti_aliasing=False)


def resized_grey(image, size):
    zoom = size / max(image.shape[:2])
    return resize(grey(image), [max(1, round(side * zoom)) for side in image.shape[:2]])


def pooled_scattering(image, size=128, scales=3, angles=8):
    picture = resized_grey(image, size)
    channels = scatter(picture / max(picture.mean(), 1), scales, angles).reshape(scales * angles, -1)
    means = np.maximum(channels.mean(axis=1), 1e-6)
    return np.concatenate([np.log(means), channels.std(axis=1) / means])


def scattering_picture(image, size, window, white, gamma, scales, angles):
    picture = resized_grey(image, size)
    means = resize(picture, [max(1, round(side / window)) for side in picture.shape])
    even = 255 * np.clip(picture / np.maximum(resize(means, picture.shape), 1) / white, 0, 1) ** gamma
    return scatter(even, scales, angles).max(axis=(0, 1))


def prewitt_edges(picture, threshold):
    magnitude = np.hypot(ndimage.prewitt(picture, 0), ndimage.prewitt(picture, 1))
    return magnitude > threshold


def canny_edges(picture, threshold):
    dx, dy = steerable(picture, math.sqrt(2))
    magnitude = np.hypot(dx, dy)
    sector = np.rint(np.arctan2(dy, dx) / (np.pi / 4)) % 4
    around, ridge = np.pad(magnitude, 1), np.zeros(picture.shape, bool)
    for k, shift in enumerate(np.array([(0, 1), (1, 1), (1, 0), (1, -1)])):
        before, after = (np.roll(around, sign * shift, (0, 1))[1:-1, 1:-1] for sign in (1, -1))
        ridge |= (sector == k) & (magnitude > before) & (magnitude >= after)
    strong, weak = ridge & (magnitude > threshold), ridge & (magnitude > 0.4 * threshold)
    return ndimage.binary_propagation(strong, np.ones((3, 3)), weak)


def distress_mask(edges, radius, fill, area):
    mask = morphology.closing(edges, morphology.disk(radius), mode="ignore")
    labels = measure.label(ndimage.binary_fill_holes(mask) if fill else mask, connectivity=2)
    return (labels > 0) & (np.bincount(labels.ravel())[labels] >= area)


def log_hu(mask):
    if not mask.any():
        return np.full(4, -12.0)
    hu = measure.moments_hu(measure.moments_normalized(measure.moments_central(mask.astype(float))))
    return np.log10(hu[:4] + 1e-12)


def relieff(x, y, neighbours, rows=None):
    x = (x - x.min(axis=0)) / np.where(np.ptp(x, axis=0), np.ptp(x, axis=0), 1)
    rows = range(len(x)) if rows is None else rows
    weights = np.zeros(x.shape[1])
    for i in rows:
        gaps = np.abs(x - x[i])
        order = [other for other in np.argsort(gaps.sum(axis=1)) if other != i]
        for label in np.unique(y):
            if nearest := [other for other in order if y[other] == label][:neighbours]:
                share = -1 if label == y[i] else np.mean(y == label) / (1 - np.mean(y == y[i]))
                weights += share * gaps[nearest].mean(axis=0)
    return weights / len(rows)
