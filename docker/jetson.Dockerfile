# The device runtime, with no torch. Build it on the Jetson, from the top of the checkout:
#   docker build -f docker/jetson.Dockerfile -t edgefsl:jetson .
# The defaults are for JetPack 6.1 and 6.2; docs/jetson.md has the arguments for JetPack 7.
ARG BUILD_IMAGE=nvcr.io/nvidia/l4t-tensorrt:r10.3.0-devel
ARG RUNTIME_IMAGE=nvcr.io/nvidia/l4t-tensorrt:r10.3.0-runtime

FROM ${BUILD_IMAGE} AS build
ARG DEBIAN_FRONTEND=noninteractive
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/edgefsl/bin:/usr/local/cuda/bin:$PATH
WORKDIR /src
COPY . .
# The venv sees the system's packages only after the install, or pip would count on ones that stay in this stage.
# hadolint ignore=DL3013
RUN /usr/bin/python3 -m venv /opt/edgefsl \
    && unset PIP_CONSTRAINT \
    && pip install --no-cache-dir --upgrade pip \
    && pip install --no-cache-dir '.[jetson,serve]' \
    && /usr/bin/python3 -m venv --system-site-packages /opt/edgefsl
# 87 is Orin and 110 is Thor. Engines need the GPU, which a build lacks, so the first start makes them.
ARG CAPABILITY=87
RUN edgefsl build --kernel "$CAPABILITY"

FROM ${RUNTIME_IMAGE}
ARG DEBIAN_FRONTEND=noninteractive
# Ubuntu's OpenCV has GStreamer, which PyPI's lacks. The hardware decoder needs h264parse, from plugins-bad.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        gstreamer1.0-plugins-bad gstreamer1.0-plugins-base gstreamer1.0-plugins-good python3-opencv \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /cache /data
COPY --from=build /opt/edgefsl /opt/edgefsl
ENV PATH=/opt/edgefsl/bin:$PATH EDGEFSL_CACHE=/cache HOME=/tmp
# Importing TensorRT needs the host's drivers, so only look for it.
RUN python -c "from importlib.util import find_spec; assert find_spec('tensorrt'), 'the base has no TensorRT'"
USER 1000:1000
VOLUME /cache
WORKDIR /data
ENTRYPOINT ["edgefsl"]
CMD ["doctor"]
