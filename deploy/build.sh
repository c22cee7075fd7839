#!/bin/sh
# Builds a release: static binaries, .deb and .rpm packages, and their checksums.
set -eu

usage() {
  cat <<'END'
Usage: deploy/build.sh [options]
  -a ARCHS     architectures (default: "amd64 arm64")
  -c COMMANDS  folders of cmd/ to build beside tideline-agent (default: all)
  -f FORMATS   package formats, or "" for binaries only (default: "deb rpm")
  -o FOLDER    where the files go (default: dist)
  -v VERSION   such as 1.4.0 (default: from git)
END
}

fail() {
  echo "build.sh: $*" >&2
  exit 2
}

nfpm_module=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2
all_archs='amd64 arm64'
root=$(cd "$(dirname "$0")/.." && pwd)
archs=$all_archs commands=$(ls "$root/cmd") formats='deb rpm' out=$root/dist version=
while getopts a:c:f:o:v:h option; do
  case $option in
  a) archs=$OPTARG ;;
  c) commands=$OPTARG ;;
  f) formats=$OPTARG ;;
  o) out=$OPTARG ;;
  v) version=$OPTARG ;;
  h) usage && exit ;;
  *) usage >&2 && exit 2 ;;
  esac
done
[ $OPTIND -gt $# ] || fail "unexpected argument; see -h"
for arch in $archs; do
  case " $all_archs " in *" $arch "*) ;; *) fail "the architecture $arch is not one of: $all_archs" ;; esac
done
for command in $commands; do
  [ -d "$root/cmd/$command" ] || fail "there is no cmd/$command"
done
for format in $formats; do
  case $format in deb | rpm) ;; *) fail "the format $format is not deb or rpm" ;; esac
done

mkdir -p "$out"
out=$(cd "$out" && pwd)
cd "$root"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
if [ -z "$version" ]; then
  # After the tag v1.4.0 comes 1.4.0+git.COMMITS.HASH, which package managers sort rightly.
  tag=$(git describe --tags --match 'v[0-9]*' --abbrev=0 2>/dev/null) || tag=
  commits=$(git rev-list --count "${tag:+$tag..}HEAD" 2>/dev/null) || fail "this is no git checkout; give a version with -v"
  version=${tag:-0.0.0}
  [ "$commits" = 0 ] || version=$version+git.$commits.g$(git rev-parse --short HEAD)
fi
version=${version#v}
echo "$version" | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?(\+[0-9A-Za-z.]+)?' || fail "the version $version is not like 1.4.0 or 1.4.0-rc.1"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
mkdir "$work/release" "$work/agents"

# build COMMAND ARCH FILE
build() {
  echo "building $1 for $2" >&2
  CGO_ENABLED=0 GOOS=linux GOARCH=$2 go build -trimpath -o "$3" \
    -ldflags "-s -w -X $(go list -m)/internal/version.Version=v$version" "./cmd/$1"
  chmod 755 "$3"
  touch -d "@$SOURCE_DATE_EPOCH" "$3" 2>/dev/null || true
}

# A server of either architecture hands out the agents of both.
for arch in $all_archs; do
  build tideline-agent "$arch" "$work/agents/tideline-agent-linux-$arch"
done
cp "$work"/agents/* "$work/release"

if [ -n "$formats" ] && ! command -v nfpm >/dev/null; then
  echo "building nfpm" >&2
  GOBIN=$work/tools go install $nfpm_module
  PATH=$work/tools:$PATH
fi

for arch in $archs; do
  mkdir "$work/$arch"
  for command in $commands; do
    [ "$command" != tideline-agent ] || continue
    build "$command" "$arch" "$work/$arch/$command"
    cp "$work/$arch/$command" "$work/release/$command-linux-$arch"
  done
  for format in $formats; do
    for package in tideline tideline-agent; do
      [ $package = tideline-agent ] || [ -e "$work/$arch/tideline" ] || continue
      ARCH=$arch VERSION=$version WORK=$work nfpm package --config deploy/packages/$package.yaml --packager "$format" --target "$work/release" >/dev/null
    done
  done
done

(cd "$work/release" && sha256sum -- * >"$work/SHA256SUMS")
mv -f "$work"/release/* "$work/SHA256SUMS" "$out"
echo "Tideline $version is in $out:"
cut -c 67- "$out/SHA256SUMS"
