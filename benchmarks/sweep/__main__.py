from benchmarks.sweep import files, models, networks, service
from benchmarks.sweep.table import run

run(models.main, networks.main, files.main, service.main)
