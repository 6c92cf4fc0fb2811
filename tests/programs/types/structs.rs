// As accesses.c, for Rust.
pub struct Account {
    pub active: u8,
    pub balance: u64,
    pub limit: u32,
}

pub struct Bank {
    pub opened: u32,
    pub first: Box<Account>,
}

//= struct structs::Account: limit
#[no_mangle]
pub fn reordered_member(account: &Account) -> u32 {
    account.limit
}

//= struct structs::Bank: first
//= struct structs::Account: balance
#[no_mangle]
pub fn boxed(bank: &Bank) -> u64 {
    bank.first.balance
}

//= struct structs::Account: active
#[no_mangle]
pub fn in_slice(accounts: &[Account], i: usize) -> u8 {
    if i < accounts.len() { accounts[i].active } else { 0 }
}

pub struct Graph {
    pub name: u64,
    pub targets: Vec<u32>,
}

#[no_mangle]
pub fn in_vector(graph: &Graph, mut at: usize) -> usize {
    while at < graph.targets.len() {
        at = graph.targets[at] as usize;
    }
    at
}

#[no_mangle]
pub fn in_map(map: &std::collections::HashMap<u64, Account>, key: u64) -> u32 {
    map.get(&key).map_or(0, |account| account.limit)
}
