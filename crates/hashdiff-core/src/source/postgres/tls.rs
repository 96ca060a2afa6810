//! What each `sslmode` asks of a server's certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{Settings, home_file};
use crate::Result;
use crate::error::invalid;

/// Takes the TLS settings out, and leaves an `sslmode` that the client knows.
pub(super) fn connector(settings: &mut Settings) -> Result<MakeRustlsConnect> {
    let mut file = |name, default| settings.remove(name).map(PathBuf::from).or_else(|| home_file(default));
    let roots = file("sslrootcert", ".postgresql/root.crt");
    let identity = file("sslcert", ".postgresql/postgresql.crt").zip(file("sslkey", ".postgresql/postgresql.key"));
    let is_system = roots.as_deref() == Some(Path::new("system"));
    let mode = settings.remove("sslmode").unwrap_or(if is_system { "verify-full" } else { "prefer" }.into());
    let (negotiation, checks_chain) = match mode.as_str() {
        "disable" => ("disable", false),
        "allow" | "prefer" => ("prefer", false),
        "require" => ("require", roots.is_some()),
        "verify-ca" | "verify-full" => ("require", true),
        _ => {
            return Err(invalid(format!("'{mode}' is not an sslmode"))
                .with_hint("use disable, prefer, require, verify-ca or verify-full"));
        }
    };
    settings.insert("sslmode".into(), negotiation.into());

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier {
        roots: checks_chain.then(|| trusted(roots.filter(|_| !is_system))).transpose()?,
        // Anyone can get a certificate from a public authority, so it proves nothing without the name.
        checks_name: mode == "verify-full" || is_system,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(invalid)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(MakeRustlsConnect::new(match identity {
        Some((chain, key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| invalid(error).context(key.display()))?;
            builder.with_client_auth_cert(certificates(&chain)?, key).map_err(invalid)?
        }
        None => builder.with_no_client_auth(),
    }))
}

fn trusted(file: Option<PathBuf>) -> Result<RootCertStore> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(match file {
        Some(file) => certificates(&file)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(store)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    read.map_err(|error| invalid(error).context(file.display()))
}

#[derive(Debug)]
struct Verifier {
    /// None where the mode only asks for encryption.
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
