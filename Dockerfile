FROM python:3.12-slim

# The kernels are compiled into the image, for any processor of its architecture.
ENV NUMBA_CACHE_DIR=/var/cache/streamnb \
    NUMBA_CPU_NAME=generic \
    STREAMNB_STATE_DIR=/var/lib/streamnb

COPY pyproject.toml README.md /src/
COPY streamnb /src/streamnb
RUN pip install --no-cache-dir '/src[schemas]' \
    && useradd --system --uid 10001 --create-home streamnb \
    && install --directory --owner streamnb "$NUMBA_CACHE_DIR" "$STREAMNB_STATE_DIR"

USER 10001
RUN streamnb demo \
    && python -c "from streamnb.service.worker import serve; serve.compile_kernels()" \
    && python -c "import streamnb; streamnb.SpamFilter().warm_up()" \
    && python -c "import streamnb; streamnb.SpamFilter().debug_one('name the reasons')"

ENTRYPOINT ["streamnb"]
