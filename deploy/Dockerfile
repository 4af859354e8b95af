# One image for the dashboard and for every part of Airflow. From a clone:
#   docker build --file deploy/Dockerfile --tag feedgate .

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m pip install --no-cache-dir "$(grep '^uv==' requirements-dev.txt)" \
    && UV_NO_CACHE=1 sh deploy/install.sh /opt/feedgate

FROM python:3.11-slim-bookworm
RUN useradd --uid 50000 --create-home feedgate
COPY --from=build /opt/feedgate /opt/feedgate
ENV PATH=/opt/feedgate/bin:$PATH
USER 50000
WORKDIR /home/feedgate
# A volume that is mounted here gets this folder's owner.
RUN mkdir .feedgate
CMD ["feedgate", "--help"]
