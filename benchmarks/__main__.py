"""streamnb and its peers, side by side: `make benchmark`. Run it on an idle machine."""

from benchmarks import (
    adaptive,
    api,
    first_run,
    inference,
    models,
    networks,
    processes,
    raw_mail,
    schemas,
    service,
    streams,
    structure,
)

print("| Work (peer) | Peer | streamnb | Ratio: median (range) |\n|---|---|---|---|")
for part in (models, adaptive, inference, structure, streams, schemas, api, raw_mail):
    part.main()
processes.main()
networks.main(["frames", "gaps"])
service.main()
first_run.main()
