import os

from harness.cache import Cache
from harness.engine import pruning


def test_a_claim_lasts_for_its_job_and_the_next_job_claims_anew(tmp_path):
    cache = Cache(tmp_path)
    folder = cache.folder("artefacts") / "model"
    folder.mkdir(parents=True)
    for _ in range(2):
        os.utime(folder, (0, 0))
        with cache.lease():
            assert (cache.claim(folder), cache.claim(folder), pruning.prune(cache, 0, 0)) == (True, True, [])
    with cache.lease():
        cache.claim(folder)
        folder.rmdir()
        assert not cache.claim(folder)
