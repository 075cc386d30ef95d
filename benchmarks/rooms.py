"""Simulated recordings: talkers in a room, steady sources in the open, and ambient noise."""

import numpy as np
from scipy import signal

RATE, SPEED = 16000, 343.0


def ring(count, radius):
    turn = 2 * np.pi * np.arange(count) / count
    return radius * np.c_[np.cos(turn), np.sin(turn)]


ARRAYS = {"4 microphones": ring(4, 0.032), "6 microphones": ring(6, 0.05), "8 microphones": ring(8, 0.09)}


def speech(rng, length):
    """Harmonics of a wandering pitch and some breath, shaped by three formants a syllable."""
    pitch = rng.uniform(100, 220) * (1 + 0.15 * np.sin(np.cumsum(rng.normal(8, 60, length)) / RATE))
    buzz = signal.sawtooth(2 * np.pi * np.cumsum(pitch) / RATE) + 0.05 * rng.standard_normal(length)
    sound, start = np.zeros(length), int(rng.uniform(0, 0.2) * RATE)
    while start < length:
        syllable = np.diff(buzz[start : start + int(rng.uniform(0.1, 0.3) * RATE)], prepend=0)
        formants = rng.uniform([300, 900, 2300], [850, 2200, 3500])
        shaped = sum(signal.lfilter(*signal.iirpeak(each, 8, RATE), syllable) for each in formants)
        sound[start : start + len(syllable)] = (shaped + 0.1 * syllable) * signal.windows.tukey(len(syllable))
        start += len(syllable) + int(rng.choice([0.02, 0.05, 0.3]) * RATE)
    return sound / sound.std()


def talkers(rng, positions, reverberation, count, voice=speech, seconds=4):
    """A random room. The microphones' gains differ by 1 dB. Returns the recording and the azimuths."""
    import pyroomacoustics

    size = rng.uniform([5, 4.5, 2.5], [9, 7, 3.5])
    centre = np.append(size[:2] / 2 + rng.uniform(-0.3, 0.3, 2), rng.uniform(0.8, 1.4))
    absorption = pyroomacoustics.inverse_sabine(reverberation, size)[0]
    room = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=25)
    azimuths = (rng.uniform(0, 360) + 45 * rng.choice(8, count, replace=False)) % 360
    for angle in np.radians(azimuths):
        offset = np.append(
            rng.uniform(1, 1.8) * np.array([np.cos(angle), np.sin(angle)]), rng.uniform(0.1, 0.5)
        )
        room.add_source(centre + offset, signal=voice(rng, seconds * RATE))
    room.add_microphone_array((centre + np.pad(positions, [(0, 0), (0, 1)])).T)
    room.simulate()
    heard = room.mic_array.signals[:, : seconds * RATE] * 10 ** (
        rng.standard_normal((len(positions), 1)) / 20
    )
    return heard + 0.03 * heard.std() * rng.standard_normal(heard.shape), azimuths


def in_the_open(sounds, positions, azimuths):
    """Plane waves from the horizon. An azimuth may have a value for each sample."""
    length, heard = len(sounds[0]), 0
    for sound, azimuth in zip(sounds, azimuths, strict=True):
        angle = np.radians(np.broadcast_to(azimuth, length))
        lead = positions @ [np.cos(angle), np.sin(angle)] * RATE / SPEED
        fine = signal.resample(sound, 16 * length)
        heard = heard + np.interp(16 * (np.arange(length) + lead), np.arange(16 * length), fine)
    return heard


def ambient(rng, positions, length):
    """Noise from all directions, 25 dB above the sensors' own."""
    spacing = np.linalg.norm(positions[:, None] - positions, axis=2)
    frequencies = np.fft.rfftfreq(length, 1 / RATE)
    coherence = np.sinc(2 * frequencies[:, None, None] * spacing / SPEED) + 0.003 * np.eye(len(positions))
    spectra = np.linalg.cholesky(coherence) @ rng.standard_normal((len(frequencies), len(positions), 2)).view(
        complex
    )
    noise = np.fft.irfft(spectra[..., 0].T, length)
    return noise / noise.std()


def errors(found, truth):
    """Each true azimuth's distance from the nearest that was found, and which that is."""
    apart = abs((np.subtract.outer(truth, found) + 180) % 360 - 180)
    return (apart.min(axis=1), apart.argmin(axis=1)) if len(found) else (np.full(len(truth), 180.0), None)
