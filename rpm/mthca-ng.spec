# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
%global dkms_source %{_usrsrc}/%{name}-%{version}
%global stock_provider %{_libexecdir}/%{name}/stock-provider
# A plug-in, which nothing links to. When rpm reads this, the name's macro is the subpackage's.
%global __provides_exclude_from ^%{_libdir}/mthca-ng/

%define set_variables %{expand:
%set_build_flags
export MTHCA_NG_VERSION=%{version} RDMA_CORE=%{SOURCE1} JOBS=$RPM_BUILD_NCPUS
export PREFIX=%{_prefix} PROVIDERDIR=%{_libdir}/%{name}}

# Both ways of installing own some of the same files.
%global refuse_if_installed_from_source %{expand:
if [ -e /var/lib/mthca-ng/installed ]; then
    echo "mthca-ng is installed from source: run make uninstall there first, or mthca-uninstall" >&2
    exit 1
fi}

Name:           mthca-ng
# `make dist` fills in the version and the date.
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Driver and provider for Mellanox InfiniHost adapters
License:        GPL-2.0-only OR Linux-OpenIB
Group:          System/Kernel
Source0:        %{name}-%{version}.tar.gz
# The source of the installed libibverbs, for the headers that a provider needs
Source1:        rdma-core.tar.gz

# The releases of libibverbs that can load a provider built from Source1. The
# default is for tools that read this file without its sources.
%global rdma_core %(tar -xOf %{SOURCE1} --wildcards --no-wildcards-match-slash '*/CMakeLists.txt' 2>/dev/null | sed -n 's/^set.PACKAGE_VERSION "//p' | cut -d . -f 1 | grep . || echo 44)
%global agreeing %(tar -xOf %{SOURCE0} %{name}-%{version}/userspace/provider/agreeing-releases 2>/dev/null | sh -s %{rdma_core} | grep . || echo 44 44)
%global first_release %(echo %{agreeing} | cut -d ' ' -f 1)
%global last_release %(echo %{agreeing} | cut -d ' ' -f 2)

BuildRequires:  gawk
BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  python3
BuildRequires:  rdma-core-devel >= 33

%description
A kernel driver and a verbs provider for the MT23108, MT25208 and MT25204
InfiniBand adapters. Each replaces its stock counterpart.

%package dkms
Summary:        Kernel driver for Mellanox InfiniHost adapters
Group:          System/Kernel
BuildArch:      noarch
Requires:       dkms
Requires(preun): dkms

%description dkms
This ib_mthca module takes the place of the kernel's own. DKMS builds and signs
it for each kernel whose headers are installed.

# rpm finds the dependency on libibverbs.so.1(IBVERBS_PRIVATE_N) by itself, but
# releases with the same number can differ.
%package provider
Summary:        Verbs provider for Mellanox InfiniHost adapters
Group:          System/Libraries
Conflicts:      libibverbs < %{first_release}
Conflicts:      libibverbs >= %(expr %{last_release} + 1)
Requires:       gawk
Requires:       kmod
Requires:       %{_bindir}/ibv_devinfo
Recommends:     infiniband-diags
Recommends:     pciutils
Recommends:     rdma-core

%description provider
This library lets RDMA programs use InfiniHost adapters, with either kernel
driver. It comes with mthca-check, which examines a host and tests its cards.

%prep
%autosetup

%build
%{set_variables}
packaging/stage build/stage dkms provider

%install
mkdir -p %{buildroot}
cp -a build/stage/. %{buildroot}/
# Only an executable library is stripped and searched for dependencies.
chmod 755 %{buildroot}%{_libdir}/%{name}/*.so
install -D packaging/stock-provider %{buildroot}%{stock_provider}

%check
%{set_variables}
packaging/check build/stage

%pre dkms
%{refuse_if_installed_from_source}

# In an upgrade this comes before the old package's removal,
%post dkms
%{dkms_source}/packaging/earlier-driver save

# and this after it. If the build fails, the earlier driver or stock stays.
%posttrans dkms
%{dkms_source}/packaging/dkms-install %{version} || :
%{dkms_source}/packaging/earlier-driver restore

%preun dkms
%{dkms_source}/packaging/earlier-driver withdraw || :
dkms remove -m %{name} -v %{version} --all || :

%pre provider
%{refuse_if_installed_from_source}

%post provider
%{stock_provider} off

%triggerin provider -- libibverbs
%{stock_provider} off

# An upgrade of libibverbs may take the stock provider away.
%triggerpostun provider -- libibverbs
%{stock_provider} off

%preun provider
if [ "$1" = 0 ]; then
    %{stock_provider} on
fi

%files dkms
%license LICENSES/*
%doc CHANGELOG.md Documentation/install.md Documentation/parameters.md Documentation/troubleshooting.md
%{dkms_source}/
%dir %{_libexecdir}/%{name}/
%{_libexecdir}/%{name}/*-stock
%{_libexecdir}/%{name}/signing-advice
%{_datadir}/dkms/
%{_prefix}/lib/modprobe.d/zz-mthca-ng.conf
%{_prefix}/lib/kernel/install.d/39-mthca-ng.install
# A host has only some of the programs that own these folders.
%{_prefix}/lib/dracut/
%{_datadir}/initramfs-tools/
%dir %{_sysconfdir}/kernel/
%dir %{_sysconfdir}/kernel/*postinst.d/
%{_sysconfdir}/kernel/*postinst.d/39-mthca-ng

%files provider
%license LICENSES/GPL-2.0 LICENSES/Linux-OpenIB
%doc CHANGELOG.md Documentation/conformance.md Documentation/provider.md Documentation/troubleshooting.md
# stock-provider edits it. As a configuration file it would then leave an .rpmsave
# behind, which libibverbs would read.
%verify(not filedigest size mtime) %{_sysconfdir}/libibverbs.d/mthca-ng.driver
%{_bindir}/mthca-*
%{_libdir}/%{name}/
%dir %{_libexecdir}/%{name}/
%{stock_provider}
%{_mandir}/man[17]/mthca*

%changelog
* @DATE@ The mthca-ng maintainers <maintainers@mthca-ng.invalid> - @VERSION@-1
- New upstream release. CHANGELOG.md says what to do when you upgrade.
