import torch
from torch.testing import assert_close

from beamscribe.frontend.live.masks import SlidingNetwork, Span
from beamscribe.frontend.networks.masks import BlstmMasks, run_network
from beamscribe.frontend.stft import stft


def test_each_frame_settles_once_as_a_window_grows_and_then_slides():
    span = None
    settled = []
    for end in range(9, 100, 8):
        origin = max(end - 41, 0)
        span = Span.following(span, origin, end - origin, revised=8)
        settled += range(origin + span.first, origin + span.stop)
    assert settled == list(range(88))


@torch.no_grad()
def test_old_masks_are_kept_and_the_latest_are_nearly_those_of_the_whole_window(pipeline, scene):
    spectrum = stft(torch.tensor(scene[0, 16000:64000]))
    unet = pipeline.offline.detector.load_network()
    network = SlidingNetwork(network=unet, revised=8)
    masks = None
    for origin in range(0, 65, 8):
        window = spectrum[:, origin : origin + 81]
        earlier = masks
        masks, network = network.run(window, origin)
    assert_close(masks[..., :64], earlier[..., 8:72])
    expected = run_network(unet, window)[0, :, -13:]
    assert (masks[0, :, -13:] - expected).norm() < 0.25 * expected.norm()


@torch.no_grad()
def test_the_papers_network_hears_the_whole_window(rng):
    blstm = BlstmMasks(units=4).eval()
    spectrum = torch.randn(513, 41, dtype=torch.complex64)
    _, network = SlidingNetwork(network=blstm, revised=8).run(spectrum[:, :33], 0)
    assert_close(network.run(spectrum, 0)[0], run_network(blstm, spectrum))
