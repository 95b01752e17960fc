# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Downloading rdma-core's source, from a repository in a local folder."""

from launcher import sandbox
from scratch_host import output_of

# libibverbs 99 comes from the suite "newer", and apt's default is "older".
REPOSITORY = r"""mkdir -p /tmp/repository /tmp/lists/partial /tmp/download
cd /tmp/repository
tarball=rdma-core_99.0.orig.tar.gz
echo 'the source' >$tarball
sums() {
    for file; do
        echo " $(sha256sum <$file | cut -c -64) $(stat -c %s $file) $file"
    done
}
for suite in older newer; do
    mkdir -p dists/$suite/main/{source,binary-amd64}
    touch dists/$suite/main/{source/Sources,binary-amd64/Packages}
    echo "deb copy:/tmp/repository $suite main" >>/tmp/sources.list
done
printf '%s\n' 'Package: libibverbs1' 'Version: 99.0-1' 'Architecture: amd64' \
    'Source: rdma-core' >dists/newer/main/binary-amd64/Packages
printf '%s\n' 'Package: rdma-core' 'Version: 99.0-1' 'Directory: .' \
    'Binary: libibverbs1' 'Checksums-Sha256:' "$(sums $tarball)" \
    >dists/newer/main/source/Sources
for suite in older newer; do
    (cd dists/$suite && printf '%s\n' "Suite: $suite" "Date: $(date -Ru)" \
        'Components: main' SHA256: "$(sums main/*/*)" >Release)
done
export APT_CONFIG=/tmp/apt.conf
cat >$APT_CONFIG <<END
Dir::Etc::SourceList /tmp/sources.list;
Dir::Etc::SourceParts /tmp/none;
Dir::State::Lists /tmp/lists;
Dir::Cache /tmp;
APT::Sandbox::User root;
Acquire::AllowInsecureRepositories true;
APT::Get::AllowUnauthenticated true;
APT::Default-Release older;
END
apt-get -qq update
"""


def test_libibverbs_from_another_suite_than_the_default():
    assert output_of(sandbox.command(["bash", "-ec", REPOSITORY + """
        cat "$(/src/userspace/provider/fetch-rdma-core /tmp/download 99.0)"
        """])).endswith("the source\n")
