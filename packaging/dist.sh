#!/bin/sh
# Usage: packaging/dist.sh VERSION OS/ARCH...
# Writes to dist an archive for each platform, a Debian package for each of Linux, and their checksums. make dist runs it.
set -eu
umask 022
version=${1#v}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

# Debian's versions start with a digit. One that is no tag's sorts before all that are.
case $version in
[0-9]*.*) deb_version=$(echo "$version" | tr - +) ;;
*) deb_version=0~$(echo "$version" | tr - +) ;;
esac

deb() {
	root=$work/$name.deb
	install -d "$root/DEBIAN" "$root/usr/bin" "$root/etc/varve" "$root/usr/lib/systemd/system" "$root/usr/share/doc/varve" \
		"$root/usr/share/bash-completion/completions" "$root/usr/share/zsh/vendor-completions" "$root/usr/share/fish/vendor_completions.d"
	install "$work/$name/varve" "$root/usr/bin"
	install packaging/deb/postinst packaging/deb/prerm packaging/deb/postrm "$root/DEBIAN"
	install -m 644 packaging/deb/varve.service "$root/usr/lib/systemd/system"
	install -m 640 packaging/deb/varve.toml "$root/etc/varve"
	install -m 644 internal/cli/completion/varve.bash "$root/usr/share/bash-completion/completions/varve"
	install -m 644 internal/cli/completion/varve.zsh "$root/usr/share/zsh/vendor-completions/_varve"
	install -m 644 internal/cli/completion/varve.fish "$root/usr/share/fish/vendor_completions.d"
	cp -R README.md CONTRIBUTING.md LICENSE docs "$root/usr/share/doc/varve"
	echo /etc/varve/varve.toml >"$root/DEBIAN/conffiles"
	sed "s/@VERSION@/$deb_version/; s/@ARCH@/$arch/; s/@SIZE@/$(du -sk "$root" | cut -f1)/" packaging/deb/control >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/varve_${deb_version}_$arch.deb"
}

for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	name=varve-$version-$os-$arch
	GOOS=$os GOARCH=$arch go build -ldflags "-s -X github.com/varve-db/varve/internal/cli.version=$version" -o "$work/$name/varve" ./cmd/varve
	cp -R README.md CONTRIBUTING.md LICENSE docs "$work/$name"
	tar -C "$work" -czf "dist/$name.tar.gz" "$name"
	if [ "$os" = linux ]; then deb; fi
done
cd dist
if command -v sha256sum >/dev/null; then sha256sum varve*; else shasum -a 256 varve*; fi >SHA256SUMS
