"""streamnb and its peers, side by side: `make benchmark`. Run it on an idle machine."""

from benchmarks import (
    adaptive,
    api,
    inference,
    models,
    processes,
    raw_mail,
    schemas,
    service,
    streams,
)

print("| Work (peer) | Peer | streamnb | Ratio: median (range) |\n|---|---|---|---|")
for part in (models, adaptive, inference, streams, schemas, service, api, raw_mail, processes):
    part.main()
