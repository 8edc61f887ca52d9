function y = decayed_from(x, start, count, g)
    % Row i is the sum over j >= start + i of g^(j - start - i) * x(j).
    y = flip(decayed_before(flip(x, 1), size(x, 1) - start - count + 1, count, g), 1);
end
