insert into credits (operation_id, leg, customer, asset, amount)
select t.operation_id, t.leg, c.id, t.asset, t.amount
from new_transfers t
join accepted_assets using (asset)
join wallets w on w.account = t.to_account
-- The muxed id belongs to this payment and the memo to the whole transaction, so the id wins.
left join customers c on c.reference = coalesce(t.to_muxed_id::text, t.memo)
where t.amount > 0
  and not exists (select from wallets where account = t.from_account) -- our own money is no deposit
