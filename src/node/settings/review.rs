//! What is wrong with the settings taken together: errors that stop the start, and advice.

use url::Url;

use super::traces::TracePlan;
use super::{Role, Settings, StorageSettings, values};
use crate::api::Identity;
use crate::broker::DelayMode;
use crate::node::admin_token;
use crate::node::error::{NodeError, Result};
use crate::secrets::MasterKey;
use crate::store::Sealing;

impl Settings {
    /// Refuses what can be seen to be wrong before anything is read or written.
    pub fn check(&self) -> Result<()> {
        if self.cluster.amqp_delay != DelayMode::Ttl && self.cluster.amqp_url.is_none() {
            return Err(NodeError::PluginWithoutBroker);
        }
        if self.node.tls_cert.is_some() != self.node.tls_key.is_some() {
            return Err(NodeError::HalfAnIdentity);
        }
        if self.is_embedded() {
            self.storage.data_dir.check_not_copied()?;
        }
        self.given_admin_token()?;
        self.storage.given_master_key()?;
        self.proxy().map(drop)
    }

    /// What works, but is probably not meant.
    pub fn advice(&self) -> Vec<String> {
        let is_split = !(self.has_role(Role::Api) && self.has_role(Role::Worker));
        let advice = [
            (
                self.is_embedded() && !self.has_role(Role::Worker),
                "no job will be delivered: this node is no worker, and no other can open its \
                 store; unset DUEHOOK_ROLES, or set DUEHOOK_DATABASE_URL",
            ),
            (
                !self.is_embedded() && is_split && self.cluster.amqp_url.is_none(),
                "jobs will be up to a few seconds late, because nothing carries wake-ups from one \
                 node to another: set DUEHOOK_AMQP_URL",
            ),
            (
                self.delivery.allow_nets.iter().any(|network| network.prefix_len() == 0),
                "DUEHOOK_ALLOW_NETS allows every address, so tenants can reach this machine and \
                 its cloud's metadata service: list only the receivers' networks",
            ),
            (
                self.is_embedded() && self.storage.database_schema.is_some(),
                "DUEHOOK_DATABASE_SCHEMA has no effect, because the store is SQLite: set \
                 DUEHOOK_DATABASE_URL too",
            ),
        ];
        let applicable = advice.into_iter().filter(|(applies, _)| *applies);
        let advice = applicable.map(|(_, text)| text.into()).chain(self.trace_plan().advice);
        advice.chain(self.restore_notice()).collect()
    }

    pub fn restore_notice(&self) -> Option<String> {
        self.is_embedded().then(|| self.storage.data_dir.restore_notice())?
    }

    /// `None` if it is left to the data folder.
    fn given_admin_token(&self) -> Result<Option<String>> {
        match &self.node.admin_token {
            Some(token) => Ok(Some(admin_token::parse(token)?)),
            None if self.is_embedded() => Ok(None),
            None => Err(NodeError::NoAdminToken),
        }
    }

    /// The given token, or else the data folder's, which is made if there is none.
    pub fn admin_token(&self) -> Result<String> {
        self.given_admin_token()?.map_or_else(|| Ok(self.storage.data_dir.admin_token()?), Ok)
    }

    pub fn identity(&self) -> Result<Option<Identity>> {
        let files = self.node.tls_cert.as_ref().zip(self.node.tls_key.as_ref());
        let identity = files.map(|(certificate, key)| Identity::load(certificate, key));
        identity.transpose().map_err(|error| NodeError::Identity(error.into()))
    }

    pub fn proxy(&self) -> Result<Option<Url>> {
        let proxy = self.delivery.proxy.as_deref();
        proxy.map(|text| values::http_url(text).ok_or(NodeError::Proxy)).transpose()
    }

    pub fn trace_plan(&self) -> TracePlan {
        self.traces.plan(self.storage.service_ca_file.as_deref())
    }
}

impl StorageSettings {
    /// `None` if it is left to the data folder.
    pub fn given_master_key(&self) -> Result<Option<MasterKey>> {
        match &self.master_key {
            Some(key) => self.after_previous(key.parse().map_err(NodeError::MasterKey)?).map(Some),
            None if self.database_url.is_none() => Ok(None),
            None => Err(NodeError::NoMasterKey),
        }
    }

    /// The given key, or else the data folder's, which is made for a new store.
    pub fn sealing(&self) -> Result<Sealing> {
        let key = self
            .given_master_key()?
            .map_or_else(|| self.after_previous(self.data_dir.master_key()?), Ok)?;
        Ok(Sealing { key, covers_payloads: self.encrypt_payloads })
    }

    pub fn after_previous(&self, key: MasterKey) -> Result<MasterKey> {
        let previous = self.master_key_previous.as_deref().map(str::parse).transpose();
        Ok(key.after(previous.map_err(NodeError::PreviousMasterKey)?))
    }
}
