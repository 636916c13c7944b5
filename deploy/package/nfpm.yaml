# The deb and the rpm. The script beside this file sets the variables.
name: tidemark
version: ${VERSION}
arch: ${ARCH}
section: database
maintainer: Tidemark <tidemark@users.noreply.github.com>
description: Streams Stellar Horizon operations into Postgres, exactly once
homepage: https://github.com/tidemark/tidemark
license: Apache-2.0
depends: [ca-certificates]
umask: 0o022

contents:
  - {dst: /usr/bin/tidemark, src: "${STAGE}/tidemark", expand: true}
  - {dst: /usr/lib/systemd/system/tidemark.service, src: deploy/systemd/tidemark.service}
  - {dst: /etc/tidemark, type: dir}
  - {dst: /etc/tidemark/credentials, type: dir, file_info: {mode: 0700}}
  - {dst: /etc/tidemark/tidemark.yaml, src: deploy/tidemark.yaml, type: config|noreplace, file_info: {mode: 0644}}
  - {dst: /etc/tidemark/tidemark.env, src: deploy/systemd/tidemark.env, type: config|noreplace, file_info: {mode: 0600}}
  - {dst: /usr/share/tidemark/alerts.yaml, src: deploy/monitoring/alerts.yaml}
  - {dst: /usr/share/tidemark/dashboard.json, src: deploy/monitoring/dashboard.json}
  - {dst: /usr/share/doc/tidemark/copyright, src: LICENSE}
  - {dst: /usr/share/bash-completion/completions/tidemark, src: "${STAGE}/completions/tidemark.bash", expand: true}
  - {dst: /usr/share/fish/vendor_completions.d/tidemark.fish, src: "${STAGE}/completions/tidemark.fish", expand: true}
  - {dst: /usr/share/zsh/vendor-completions/_tidemark, src: "${STAGE}/completions/tidemark.zsh", expand: true, packager: deb}
  - {dst: /usr/share/zsh/site-functions/_tidemark, src: "${STAGE}/completions/tidemark.zsh", expand: true, packager: rpm}

scripts:
  postinstall: deploy/package/after-install
  preremove: deploy/package/before-removal
  postremove: deploy/package/after-removal
