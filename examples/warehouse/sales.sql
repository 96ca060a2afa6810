-- Each order meets the customer and the product as they were when it was placed.
-- A fact table would store c._sk and p._sk, and join on those from then on.
SELECT o.order_id, c.name, c.city, c.phone, p.product, o.quantity * p.price AS amount
FROM 'orders.csv' AS o
JOIN integration.dim_customer AS c
  ON c.customer_id = o.customer_id
 AND c._valid_from <= o.ordered_at AND (o.ordered_at < c._valid_to OR c._valid_to IS NULL)
JOIN integration.dim_product AS p
  ON p.sku = o.sku
 AND p._valid_from <= o.ordered_at AND o.ordered_at < p._valid_to
ORDER BY o.order_id;
