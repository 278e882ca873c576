FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends srt-tools \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home glosscast
COPY . /source
RUN pip install --no-cache-dir /source && rm -rf /source

USER glosscast
WORKDIR /home/glosscast
ENV NUMBA_CACHE_DIR=/home/glosscast/kernels GLOSSCAST_HOST=0.0.0.0 GLOSSCAST_UDP_PORTS=50000-50199
# Compiles the kernels into the image. On another kind of processor they are compiled at start.
RUN glosscast engine render HELLO -o hello.mp4 && rm hello.mp4

EXPOSE 8000 50000-50199/udp
HEALTHCHECK --start-period=90s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["glosscast", "server"]
