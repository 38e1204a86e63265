"""To import this loads all that a worker needs."""

import gc

import streamnb.cli
import streamnb.kafka.confluent
import streamnb.service.api.server
import streamnb.service.monitoring.metrics
from streamnb.service.worker.serve import compile_kernels

compile_kernels()
for model in (streamnb.SpamFilter(), streamnb.MixedNB(), streamnb.AdaptiveBayes()):
    model.warm_up()
gc.freeze()
